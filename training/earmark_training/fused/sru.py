"""The recurrence of a group of simple recurrent units."""

from typing import Any

import torch
from torch import Tensor

from .library import call


class Operator(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, projected: Tensor, skipped: Tensor, weights: Tensor, directions: int) -> Tensor:
        kept = (projected, skipped, weights, torch.empty(skipped.shape))
        ctx.sizes = (*skipped.shape, directions)
        ctx.save_for_backward(*kept)
        output = torch.empty_like(skipped)
        call("sru_forward", (*ctx.sizes, *kept), output)
        return output

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        projected, skipped, weights, _ = kept = ctx.saved_tensors
        results = (torch.empty_like(projected), torch.empty_like(skipped), torch.zeros_like(weights))
        call("sru_backward", (*ctx.sizes, *kept), gradients[0].contiguous(), *results)
        return *results, None


def recur(projected: Tensor, skipped: Tensor, weights: Tensor, directions: int) -> Tensor:
    """Each direction's units are a multiple of 16."""
    return Operator.apply(projected.contiguous(), skipped.contiguous(), weights, directions)
