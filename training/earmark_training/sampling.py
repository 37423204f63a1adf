"""Backpropagates only a sample of a layer's positions, since a few hold nearly all of the gradient."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# A position is always taken if its gradient is at least this share of the root mean square.
CERTAIN_FROM, LEAST_CHANCE = 0.5, 0.1
COLUMNS_IN_CACHE = 2048


def draw(norms: Tensor) -> tuple[Tensor, Tensor]:
    """The positions to take, and the gains that keep the expected gradient exact."""
    chances = (norms / (CERTAIN_FROM * norms.square().mean().sqrt() + 1e-30)).clamp(LEAST_CHANCE, 1)
    chosen = (torch.rand_like(chances) < chances).nonzero()[:, 0]
    return chosen, 1 / chances[chosen]


class Columns(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(ctx: Any, function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        ctx.function = function
        ctx.save_for_backward(*inputs)
        pieces = zip(*(each.split(COLUMNS_IN_CACHE, dim=-1) for each in inputs), strict=True)
        return torch.cat([function(*each) for each in pieces], dim=-1)

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        chosen, gains = draw(gradients[0].float().square().sum(dim=0).sqrt())
        inputs = ctx.saved_tensors
        taken = [each.detach()[..., chosen].requires_grad_(each.requires_grad) for each in inputs]
        with torch.enable_grad():
            ctx.function(*taken).backward(gradients[0][:, chosen] * gains)
        return None, *(
            None if part.grad is None else torch.zeros_like(whole).index_copy_(-1, chosen, part.grad)
            for whole, part in zip(inputs, taken, strict=True)
        )


def by_column(function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """Applies a function of [..., columns] tensors that treats each column by itself.

    On a CPU it keeps no activations, and runs again on the sample. Its weights get gradients from `backward` only.
    """
    return Columns.apply(function, *inputs) if inputs[0].is_cpu else function(*inputs)
