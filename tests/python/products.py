"""The built products, and the demo voices to run through them."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

REPOSITORY = Path(__file__).parent.parent.parent
TARGET = Path(os.environ.get("EARMARK_TARGET", REPOSITORY / "target"))
COMMAND = TARGET / "release/earmark"
JOHN, LJSPEECH = (REPOSITORY / f"assets/demo/{name}-enroll.flac" for name in ("john", "ljspeech"))


def needs(*programs):
    """Skips a test whose programs are missing, except in CI, which installs them all."""
    missing = [str(each) for each in programs if not shutil.which(each)]
    return pytest.mark.skipif(bool(missing) and "CI" not in os.environ, reason=f"needs {', '.join(missing)}")


@cache
def voices(rate=48_000, seconds=5):
    clips = (
        soundfile.read(REPOSITORY / f"assets/demo/{name}-speech.flac", dtype="float32") for name in ("john", "ljspeech")
    )
    return [soxr.resample(speech, own_rate, rate)[: seconds * rate] for speech, own_rate in clips]


def mixture(rate=48_000, seconds=5):
    return sum(voices(rate, seconds))


def read(path):
    return soundfile.read(path, dtype="float32")[0]


def si_sdr(estimate, target):
    estimate, target = estimate.astype(float), target.astype(float)
    fitted = target * np.vdot(estimate, target) / np.vdot(target, target)
    return 10 * np.log10(np.sum(fitted**2) / (np.sum((estimate - fitted) ** 2) + 1e-20))


def earmark(*arguments, fails_with=None, **options):
    done = subprocess.run([COMMAND, *arguments], capture_output=True, check=False, **options)
    message = done.stderr.decode()
    assert (done.returncode == 0) if fails_with is None else (done.returncode in (1, 2) and fails_with in message), (
        message
    )
    return done


def extracted(audio, rate=48_000, *flags, voice=JOHN):
    soundfile.write("reference-in.wav", audio, rate, "FLOAT")
    earmark("extract", "reference-in.wav", "--voice", voice, "-o", "reference-out.wav", "--force", *flags)
    return read("reference-out.wav")


def ffmpeg(*arguments, **options):
    return subprocess.run(
        ["ffmpeg", "-v", "error", "-y", *arguments], check=True, stdout=subprocess.PIPE, **options
    ).stdout
