"""Ships a checkpoint: its weights, and the vectors that hold the Rust engine to PyTorch's output."""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from safetensors.torch import save_file
from torch import Tensor

from . import checkpoint, spectra
from .ar_bsnet import ArBsNet
from .units import HOP, RATE, SPEECH_RMS

REPOSITORY = Path(__file__).parent.parent.parent
MIXTURE_FRAMES, ENROLLMENT_FRAMES = 64, 128


def demo_speech(name: str, frames: int) -> Tensor:
    audio, rate = soundfile.read(REPOSITORY / f"assets/demo/{name}.flac", dtype="float32")
    speech = soxr.resample(audio, rate, RATE)[RATE // 2 :][: frames * HOP]
    return torch.from_numpy((speech - speech.mean()) * np.float32(SPEECH_RMS / speech.std()))


@torch.no_grad()
def streamed(model: ArBsNet, mixture: Tensor, enrollment: Tensor, lookahead: bool) -> Tensor:
    """The output with true feedback: each pass settles one more frame."""
    spectrum, speaker = spectra.analyse(mixture[None]), model.enroll(spectra.analyse(enrollment[None]))
    output = torch.zeros_like(spectrum)
    for _ in range(spectrum.shape[1]):
        output = model(spectrum, speaker, lookahead, output).mask * spectrum
    return spectra.synthesise(output)[0]


def export(source: Path, weights_path: Path, vectors_path: Path) -> None:
    model = ArBsNet().eval()
    checkpoint.save(model, checkpoint.load(model, source), weights_path)
    mixture = 0.5 * (demo_speech("john-speech", MIXTURE_FRAMES) + demo_speech("ljspeech-speech", MIXTURE_FRAMES))
    enrollment = demo_speech("john-enroll", ENROLLMENT_FRAMES)
    outputs = {mode: streamed(model, mixture, enrollment, mode == "studio") for mode in ("studio", "live")}
    save_file({"mixture": mixture, "enrollment": enrollment, **outputs}, vectors_path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    source = parser.parse_args().checkpoint
    export(source, REPOSITORY / "assets/ar-bsnet.safetensors", REPOSITORY / "dsp-core/tests/data/parity.safetensors")


if __name__ == "__main__":
    main()
