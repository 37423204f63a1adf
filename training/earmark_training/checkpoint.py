"""Weights and training progress in one safetensors file.

Optimiser state is left out: it would triple the file, and the warm-up after each start rebuilds it.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from .ar_bsnet import ArBsNet
from .separator import Separator
from .swiftnet import Sizes, SwiftNet

REPOSITORY = Path(__file__).parent.parent.parent
SHIPPED = REPOSITORY / "assets/ar-bsnet.safetensors"


@dataclass
class Progress:
    steps: int = 0
    hours: float = 0
    decay_from_hours: float | None = None


def save(model: nn.Module, progress: Progress, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    weights = {name: each.cpu() for name, each in model.state_dict().items()}
    save_file(weights, unfinished, {"progress": json.dumps(asdict(progress))})
    unfinished.replace(path)


def load_recogniser(model: Separator, path: Path) -> None:
    """From any checkpoint that holds one."""
    weights = {name: each for name, each in load_file(path).items() if name.startswith("recogniser.")}
    nn.ModuleDict({"recogniser": model.recogniser}).load_state_dict(weights)


def load(path: Path, growing: bool = False) -> tuple[Separator, Progress]:
    """With `growing`, layers that the file lacks keep their initial values, so that no training is lost."""
    weights = load_file(path)
    model = SwiftNet(Sizes(*weights["sizes"].int().tolist())) if "sizes" in weights else ArBsNet()
    missing, unused = model.load_state_dict(weights, strict=not growing)
    if any(name.startswith("recogniser.") for name in missing):
        load_recogniser(model, SHIPPED)
    for kind, names in (("new", missing), ("unused", unused)):
        if names:
            print(f"{kind} layers: {', '.join(sorted({name.split('.')[0] for name in names}))}")
    with safe_open(path, "pt") as file:
        return model, Progress(**json.loads(file.metadata()["progress"]))
