"""Weights and training progress in one safetensors file.

Optimiser state is left out: it would triple the file, and the warm-up after each start rebuilds it.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn


@dataclass
class Progress:
    steps: int = 0
    hours: float = 0
    decay_from_hours: float | None = None


def save(model: nn.Module, progress: Progress, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    save_file(model.state_dict(), unfinished, {"progress": json.dumps(asdict(progress))})
    unfinished.replace(path)


def load(model: nn.Module, path: Path) -> Progress:
    """Layers that the file lacks keep their initial values, so a model can grow without losing training."""
    missing, unexpected = model.load_state_dict(load_file(path), strict=False)
    if unexpected:
        raise ValueError(f"{path} holds weights that this model lacks: {', '.join(unexpected)}")
    if missing:
        print(f"new weights: {', '.join(missing)}")
    with safe_open(path, "pt") as file:
        return Progress(**json.loads(file.metadata()["progress"]))
