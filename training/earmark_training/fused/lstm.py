"""Layer norm, LSTM, projection and residual."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from .. import sampling
from .library import LANES, WIDTH, call, factors

ROWS, KEPT = 6, 5


def paired(matrix: Tensor) -> Tensor:
    """[..., rows, columns] as factors with each two rows interleaved."""
    return factors(matrix).unflatten(-2, (-1, 2)).transpose(-1, -2).contiguous()


class Operator(torch.autograd.Function):
    """`gates` is [directions, 4 * hidden, WIDTH + hidden] and `projection` [directions, WIDTH, hidden]."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, gates: Tensor, gate_bias: Tensor, projection: Tensor, bias: Tensor) -> Tensor:
        outer, steps, inner, _ = x.shape
        directions, _, hidden = projection.shape
        tile = 2 * ROWS * math.ceil(20 / steps)
        kept_size = math.ceil(outer * inner / tile) * directions * steps * tile * hidden * KEPT
        kept = torch.empty(kept_size if any(ctx.needs_input_grad) else 0, dtype=torch.float16)
        ctx.sizes = (outer, steps, inner, hidden, directions, tile)
        ctx.save_for_backward(x, kept, gates, projection)
        panels = paired(gates.unflatten(1, (4, -1, LANES)).permute(0, 2, 4, 1, 3).flatten(-2))
        packed_projection, output = paired(projection.mT), torch.empty_like(x)
        call("lstm_forward", (*ctx.sizes, x, kept), panels, gate_bias, packed_projection, bias, output)
        return output

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        x, kept, gates, projection = ctx.saved_tensors
        directions, _, hidden = projection.shape
        upstream = gradients[0].contiguous()
        chosen, gains = sampling.draw(
            torch.linalg.vector_norm(upstream, dim=-1).float().square().sum(1).sqrt().flatten()
        )
        sample, x_gradient = (len(chosen), chosen, gains), upstream.clone()
        gate_sums = torch.zeros(directions, WIDTH + hidden + ROWS, 4 * hidden)
        projection_sums = torch.zeros(directions, hidden + ROWS, WIDTH)
        packed = [paired(each) for each in (gates[..., :WIDTH], gates[..., WIDTH:], projection)]
        call("lstm_backward", (*ctx.sizes, x, kept), (*packed, gate_sums, projection_sums), sample, x_gradient)
        return (
            x_gradient,
            gate_sums[:, : WIDTH + hidden].mT,
            gate_sums[:, WIDTH + hidden],
            projection_sums[:, :hidden].mT,
            projection_sums[0, hidden],
        )


def residual_lstm(x: Tensor, norm: nn.LayerNorm, lstm: nn.LSTM, project: nn.Linear) -> Tensor:
    """Runs along the second axis of [outer, steps, inner, WIDTH], with the norm's weights folded into the gates."""
    with torch.autocast("cpu", enabled=False):
        weights = (torch.stack(each) for each in zip(*lstm.all_weights, strict=True))
        from_input, from_state, input_bias, state_bias = weights
        gates = torch.cat([from_input * norm.weight, from_state], dim=-1)
        gate_bias = input_bias + state_bias + from_input @ norm.bias
        projection = project.weight.unflatten(1, (len(gates), -1)).transpose(0, 1)
        # A bare parameter would ask for a gradient even where none is recorded.
        bias = project.bias.clone()
        return Operator.apply(x.contiguous(), gates, gate_bias, projection, bias)
