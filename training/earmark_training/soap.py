"""SOAP (Vyas and others, 2024): Adam in the eigenbases of a matrix's gradient covariances."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM, MEMORY = 0.95, 0.99
# Moving before the bases and the variances have seen some steps would wreck trained weights.
STEPS_TO_BASES, STEPS_TO_MOVE, STEPS_PER_REFRESH = 10, 18, 20
LARGEST_MOVE = 0.6
# The moves of a noisy gradient then match those of AdamW on the other parameters.
RATE_SCALE = 1.25


class Soap(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for matrix in group["params"]:
            if matrix.grad is not None and (move := direction(matrix.grad, self.state[matrix])) is not None:
                matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(move, alpha=group["lr"] * RATE_SCALE)


def direction(gradient: Tensor, state: dict[str, Any]) -> Tensor | None:
    if not state:
        state.update(steps=0, mean=torch.zeros_like(gradient), variance=torch.zeros_like(gradient))
        state["covariances"] = [gradient.new_zeros(size, size) for size in gradient.shape]
    steps = state["steps"] = state["steps"] + 1
    state["mean"].lerp_(gradient, 1 - MOMENTUM)
    for covariance, side in zip(state["covariances"], (gradient, gradient.T), strict=True):
        covariance.addmm_(side, side.T, beta=MEMORY, alpha=1 - MEMORY)
    if steps < STEPS_TO_BASES:
        return None
    if steps == STEPS_TO_BASES:
        state["bases"] = [torch.linalg.eigh(each.double())[1].flip(1).float() for each in state["covariances"]]
    elif steps % STEPS_PER_REFRESH == 0:
        refresh_bases(state)

    left, right = state["bases"]
    turned, turned_mean = left.T @ torch.stack([gradient, state["mean"]]) @ right
    state["variance"].lerp_(turned.square(), 1 - MEMORY)
    if steps < STEPS_TO_MOVE:
        return None
    deviation = (state["variance"] / (1 - MEMORY ** (steps - STEPS_TO_BASES + 1))).sqrt() + 1e-9
    return left @ (turned_mean / (1 - MOMENTUM**steps) / deviation).clamp(-LARGEST_MOVE, LARGEST_MOVE) @ right.T


def refresh_bases(state: dict[str, Any]) -> None:
    """One power iteration, with the variances following their vectors into the new order."""
    for axis, (covariance, basis) in enumerate(zip(state["covariances"], state["bases"], strict=True)):
        stretched = covariance @ basis
        order = (stretched * basis).sum(dim=0).argsort(descending=True)
        state["variance"] = state["variance"].index_select(axis, order)
        state["bases"][axis] = torch.linalg.qr(stretched[:, order])[0]
