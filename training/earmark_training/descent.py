"""The device and the optimiser."""

import ctypes
import os
import sys
from itertools import compress

import torch
from torch import Tensor, distributed, nn

from .gpu.launching import side_by_side
from .soap import Soap

# SOAP's bases are refreshed at these steps, and then regularly. On a GPU that takes as long as several steps.
FIRST_REFRESHES, STEPS_PER_REFRESH = (10, 20, 40, 60), {"cpu": 20, "cuda": 100}


def prepare_device() -> tuple[torch.device, bool]:
    """Returns this process's device, and whether bfloat16 is fast on it."""
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
        torch.set_float32_matmul_precision("high")
        return torch.device("cuda"), torch.cuda.is_bf16_supported(including_emulation=False)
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
        self.steps, self.rate = 0, others[0].new_zeros(())
        self.soap = Soap(compress(self.matrices, self.owned), self.rate, weight_decay)
        self.adam = torch.optim.AdamW(
            others, self.rate, betas=(0.9, 0.99), weight_decay=0, fused=True, capturable=self.rate.is_cuda
        )

    def prepare(self, rate: float) -> None:
        """The part of the next step that a GPU cannot replay."""
        self.rate.fill_(rate)
        if self.steps in FIRST_REFRESHES or self.steps % STEPS_PER_REFRESH[self.rate.device.type] == 0:
            self.soap.refresh()
        self.steps += 1

    @torch.no_grad()
    def step(self) -> None:
        """Follows the mean gradient of all processes, which counts as zero unless it is finite."""
        gradients = [each.grad for each in self.model.parameters() if each.grad is not None]
        if self.processes > 1:
            add_up(gradients, [1 / self.processes] * len(gradients))
        nn.utils.clip_grad_norm_(self.model.parameters(), 5)
        for gradient in side_by_side(gradients):
            gradient.nan_to_num_(0)
        self.soap.step()
        self.adam.step()
        if self.processes > 1:
            add_up(list(self.matrices), self.owned)
        self.model.zero_grad()
