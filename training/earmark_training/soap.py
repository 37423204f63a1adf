"""SOAP (Vyas and others, 2024): Adam in the eigenbases of a matrix's gradient covariances."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from .gpu.launching import side_by_side

MOMENTUM, MEMORY = 0.95, 0.99
LARGEST_MOVE = 0.6
# The moves of a noisy gradient then match those of AdamW on the other parameters.
RATE_SCALE = 1.25


class Soap(torch.optim.Optimizer):
    """A step only changes tensors in place, so a GPU can replay it. Nothing moves before the second `refresh`."""

    def __init__(self, matrices: Iterable[Tensor], rate: Tensor, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for matrix in side_by_side([each for each in group["params"] if each.grad is not None]):
            state = self.state[matrix]
            move = direction(matrix.grad, state).add_(matrix, alpha=group["weight_decay"] / RATE_SCALE)
            matrix.addcmul_(move, group["lr"] * state["moving"], value=-RATE_SCALE)

    @torch.no_grad()
    def refresh(self) -> None:
        for state in self.state.values():
            (refresh_bases if state["has_bases"] else find_bases)(state)


def direction(gradient: Any, state: dict[str, Any]) -> Tensor:
    if not state:
        state.update({name: torch.zeros_like(gradient) for name in ("mean", "variance")}, has_bases=False)
        state.update({name: gradient.new_zeros(()) for name in ("variance_weight", "moving")})
        state["covariances"] = [gradient.new_zeros(size, size) for size in gradient.shape]
        state["bases"] = [torch.zeros_like(each) for each in state["covariances"]]
    state["mean"].lerp_(gradient, 1 - MOMENTUM)
    for covariance, side in zip(state["covariances"], (gradient, gradient.T), strict=True):
        covariance.addmm_(side, side.T, beta=MEMORY, alpha=1 - MEMORY)
    left, right = state["bases"]
    turned, turned_mean = left.T @ torch.stack([gradient, state["mean"]]) @ right
    state["variance"].lerp_(turned.square(), 1 - MEMORY)
    deviation = (state["variance"] / state["variance_weight"].mul_(MEMORY).add_(1 - MEMORY)).sqrt() + 1e-9
    return left @ (turned_mean / deviation).clamp(-LARGEST_MOVE, LARGEST_MOVE) @ right.T


def find_bases(state: dict[str, Any]) -> None:
    """Moving before the variances have seen some steps in these bases would wreck trained weights."""
    for covariance, basis in zip(state["covariances"], state["bases"], strict=True):
        basis.copy_(torch.linalg.eigh(covariance.double())[1].flip(1))
    state["variance_weight"].zero_()
    state["has_bases"] = True


def refresh_bases(state: dict[str, Any]) -> None:
    """One power iteration, with the variances following their vectors into the new order."""
    for axis, (covariance, basis) in enumerate(zip(state["covariances"], state["bases"], strict=True)):
        # A GPU's 32-bit products are too coarse for the small eigenvalues.
        stretched = (covariance.double() @ basis.double()).float() if basis.is_cuda else covariance @ basis
        order = (stretched * basis).sum(dim=0).argsort(descending=True)
        state["variance"].copy_(state["variance"].index_select(axis, order))
        basis.copy_(torch.linalg.qr(stretched[:, order])[0])
    state["moving"].fill_(1)
