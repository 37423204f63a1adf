"""A causal 5 x 5 convolution of each channel by itself, and a layer norm."""

from typing import Any

import torch
from torch import Tensor, nn

from .library import WIDTH, call

TILE_BANDS = 8


class Operator(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor) -> Tensor:
        kept = (x, weights, torch.empty_like(x, dtype=torch.float16), torch.empty(x.shape[:-1]))
        ctx.save_for_backward(*kept)
        output = torch.empty_like(x)
        call("depthwise_forward", (*x.shape[:-1], *kept), output)
        return output

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        x, weights, *_ = kept = ctx.saved_tensors
        x_gradient, sums = torch.empty_like(x), torch.zeros_like(weights)
        call("depthwise_backward", (*x.shape[:-1], *kept), sums, gradients[0].contiguous(), x_gradient)
        return x_gradient, sums


def fits(x: Tensor) -> bool:
    return x.shape[-1] == WIDTH and x.shape[-2] % TILE_BANDS == 0


def convolve_and_normalise(x: Tensor, convolution: nn.Conv2d, norm: nn.LayerNorm) -> Tensor:
    """On [batch, frames, bands, WIDTH], without a stride."""
    assert convolution.bias is not None
    weights = torch.vstack([convolution.weight.flatten(1).T, convolution.bias, norm.weight, norm.bias])
    return Operator.apply(x.contiguous(), weights.contiguous())
