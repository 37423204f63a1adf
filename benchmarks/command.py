"""Times `earmark extract` on long 48 kHz stereo recordings. `cargo xtask bench` runs this, on Linux."""

import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

RATE, FRAME_BYTES = 48_000, 4


def wav_stream(clip: Path, seconds: int) -> Iterator[bytes]:
    """A WAV stream of unknown length that repeats the clip."""
    speech, rate = soundfile.read(clip)
    piece = (32767 * soxr.resample(speech, rate, RATE)[: 10 * RATE, None] * np.array([1, 0.5])).astype("<i2").tobytes()
    unknown = 2**32 - 1
    yield struct.pack(
        "<4sI8sIHHIIHH4sI",
        b"RIFF",
        unknown,
        b"WAVEfmt ",
        16,
        1,
        2,
        RATE,
        RATE * FRAME_BYTES,
        FRAME_BYTES,
        16,
        b"data",
        unknown,
    )
    for _ in range(seconds // 10):
        yield piece


def peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return max((int(line.split()[1]) / 1000 for line in lines if line.startswith("VmHWM")), default=0)


def main() -> None:
    program, clip, engine_share = sys.argv[1], Path(sys.argv[2]), float(sys.argv[3])
    with tempfile.TemporaryDirectory() as folder:
        for seconds, suffix in ((10, "wav"), (3600, "wav"), (3600, "flac")):
            source = Path(folder, "in.wav")
            with source.open("wb") as file:
                file.writelines(wav_stream(clip, seconds))
            start, memory = time.perf_counter(), 0.0
            process = subprocess.Popen(
                [program, "extract", source, "--voice", clip, "-o", Path(folder, f"{seconds}.{suffix}")]
            )
            while process.poll() is None:
                memory = max(memory, peak_megabytes(process))
                time.sleep(min(0.05, seconds / 5000))
            elapsed = time.perf_counter() - start
            assert process.returncode == 0
            ratio = elapsed / (seconds * engine_share)
            print(
                f"{seconds} s of stereo to {suffix}: {elapsed:.2f} s, {ratio:.2f} times the engine's, {memory:.0f} MB"
            )

    piped = subprocess.Popen(
        [program, "extract", "-", "--voice", clip, "-o", "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
    )
    assert piped.stdin
    piped.stdin.writelines(wav_stream(clip, 36_000))
    print(f"Ten hours through pipes: {peak_megabytes(piped):.0f} MB")
    piped.stdin.close()
    assert piped.wait() == 0


if __name__ == "__main__":
    main()
