"""The device and the optimiser."""

import ctypes
import os
import sys
from itertools import compress

import torch
from torch import Tensor, distributed, nn

from .soap import Soap


def prepare_device() -> tuple[torch.device, bool]:
    """Returns this process's device, and whether bfloat16 is fast on it."""
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
        return torch.device("cuda"), torch.cuda.is_bf16_supported()
    torch.set_flush_denormal(True)
    if sys.platform == "linux":
        # Keeping freed memory spares every step its page faults, which otherwise take half the time.
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, -1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)
    return torch.device("cpu"), torch.cpu._is_avx512_bf16_supported()


def add_up(tensors: list[Tensor], weights: list[float]) -> None:
    """Replaces each tensor by its weighted sum over all processes."""
    flat = torch.cat([weight * each.flatten() for each, weight in zip(tensors, weights, strict=True)])
    distributed.all_reduce(flat)
    for each, total in zip(tensors, flat.split([each.numel() for each in tensors]), strict=True):
        each.copy_(total.view_as(each))


class Descent:
    """SOAP on the weights of linear layers and LSTMs, which the processes share out, and AdamW on the rest."""

    def __init__(self, model: nn.Module, weight_decay: float) -> None:
        def is_matrix(name: str, parameter: Tensor) -> bool:
            return "weight" in name and parameter.ndim == 2 and min(parameter.shape) > 1

        rank, self.processes = (
            (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
        )
        trained = [(name, each) for name, each in model.named_parameters() if each.requires_grad]
        self.model, self.matrices = model, [each for name, each in trained if is_matrix(name, each)]
        loads, self.owned = [0] * self.processes, [0.0] * len(self.matrices)
        costs = [each.numel() * sum(each.shape) for each in self.matrices]
        for index in sorted(range(len(costs)), key=costs.__getitem__, reverse=True):
            idlest = loads.index(min(loads))
            loads[idlest] += costs[index]
            self.owned[index] = float(idlest == rank)
        others = [each for name, each in trained if not is_matrix(name, each)]
        self.optimisers = [
            Soap(compress(self.matrices, self.owned), weight_decay),
            torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True),
        ]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Follows the mean gradient of all processes, unless it is not finite."""
        if self.processes > 1:
            gradients = [each.grad for each in self.model.parameters() if each.grad is not None]
            add_up(gradients, [1 / self.processes] * len(gradients))
        if nn.utils.clip_grad_norm_(self.model.parameters(), 5).isfinite():
            for optimiser in self.optimisers:
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
        if self.processes > 1:
            add_up(list(self.matrices), self.owned)
        self.model.zero_grad()
