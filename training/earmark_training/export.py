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
from .checkpoint import REPOSITORY
from .refiner import REACH
from .separator import Separator
from .swiftnet import SIZES, SwiftNet
from .units import HOP, RATE, SPEECH_RMS

VECTORS = REPOSITORY / "dsp-core/tests/data"
# Whole chunks at every size, and more than SwiftNet's attention holds.
MIXTURE_FRAMES, ENROLLMENT_FRAMES = 88, 128


def demo_speech(name: str, frames: int) -> Tensor:
    audio, rate = soundfile.read(REPOSITORY / f"assets/demo/{name}.flac", dtype="float32")
    speech = soxr.resample(audio, rate, RATE)[RATE // 2 :][: frames * HOP]
    return torch.from_numpy((speech - speech.mean()) * np.float32(SPEECH_RMS / speech.std()))


def inputs() -> dict[str, Tensor]:
    mixture = 0.5 * (demo_speech("john-speech", MIXTURE_FRAMES) + demo_speech("ljspeech-speech", MIXTURE_FRAMES))
    return {"mixture": mixture, "enrollment": demo_speech("john-enroll", ENROLLMENT_FRAMES)}


@torch.no_grad()
def outputs(model: Separator) -> dict[str, Tensor]:
    """Both modes, with true feedback, less the last frames, whose future the engine hears."""
    mixture, enrollment = (spectra.analyse(audio[None]) for audio in inputs().values())
    speaker = model.eval().enroll(enrollment)
    masks = {mode: model(mixture, speaker, mode == "studio", MIXTURE_FRAMES).mask for mode in ("studio", "live")}
    return {mode: spectra.synthesise(mask * mixture)[0, : -REACH * HOP] for mode, mask in masks.items()}


def ar_bsnet_vectors(model: Separator) -> dict[str, Tensor]:
    return inputs() | outputs(model)


def swiftnet_recipes(size: str) -> dict[str, Tensor]:
    """Random weights are too large to keep, so each is a centre, a spread and a shape, as in a new model."""
    torch.manual_seed(0)
    return {
        f"recipe.{name}": torch.tensor([each.mean().item(), 2 * each.std(correction=0).item() or 0.1, *each.shape])
        for name, each in SwiftNet(SIZES[size]).named_parameters()
    }


def swiftnet_vectors(size: str, recipes: dict[str, Tensor]) -> dict[str, Tensor]:
    """The engine's tests follow the recipes in the same way."""
    model = SwiftNet(SIZES[size])
    for name, weights in model.named_parameters():
        centre, spread = recipes[f"recipe.{name}"][:2]
        counts = np.arange(weights.numel(), dtype=np.uint32) + 7919 * sum(name.encode())
        uniform = torch.from_numpy((counts * counts * 2_654_435_761 >> 8) / 2**23 - 1).float()
        weights.data = (centre + spread * uniform).view_as(weights)
    return recipes | dict(model.named_buffers()) | outputs(model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="of AR-BSNet")
    model, progress = checkpoint.load(parser.parse_args().checkpoint)
    if not isinstance(model, ArBsNet):
        parser.error("only AR-BSNet is built in; run a SwiftNet with `earmark extract --weights`")
    checkpoint.save(model, progress, checkpoint.SHIPPED)
    save_file(ar_bsnet_vectors(model), VECTORS / "parity.safetensors")
    for size in SIZES:
        save_file(swiftnet_vectors(size, swiftnet_recipes(size)), VECTORS / f"swiftnet-{size}.safetensors")


if __name__ == "__main__":
    main()
