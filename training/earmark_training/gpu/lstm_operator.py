"""An LSTM's recurrence. Each program keeps the weights on the chip, and takes a few sequences through all steps."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

ROWS = 16


@triton.jit
def tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def first_slots(sequences: tl.tensor, steps: tl.tensor, inner: tl.tensor, rows: tl.constexpr) -> tl.tensor:
    """Where this program's sequences start among [outer, steps, inner, directions], and how far a step moves them."""
    direction, directions = tl.program_id(1), tl.num_programs(1)
    sequence = (tl.program_id(0) * rows + tl.arange(0, rows)).to(tl.int64)[:, None]
    token = (sequence // inner * steps + direction * (steps - 1)) * inner + sequence % inner
    return token * directions + direction, inner * directions * (1 - 2 * direction), sequence < sequences


@triton.jit
def four(pointers: tl.tensor, stride: tl.constexpr, mask: tl.tensor) -> tl.tensor:
    """A tile for each gate: input, forget, candidate and output."""
    return (
        tl.load(pointers, mask, 0.0),
        tl.load(pointers + stride, mask, 0.0),
        tl.load(pointers + 2 * stride, mask, 0.0),
        tl.load(pointers + 3 * stride, mask, 0.0),
    )


@triton.jit
def forward_kernel(
    gates: tl.tensor,
    weights: tl.tensor,
    outputs: tl.tensor,
    earlier: tl.tensor,
    opened: tl.tensor,
    cells: tl.tensor,
    sequences: tl.tensor,
    steps: tl.tensor,
    inner: tl.tensor,
    hidden: tl.constexpr,
    padded: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    first, stride, real = first_slots(sequences, steps, inner, rows)
    unit, source = tl.arange(0, padded)[None, :], tl.arange(0, padded)[:, None]
    mask = real & (unit < hidden)
    matrix = weights + (tl.program_id(1) * 4 * hidden + unit) * hidden + source
    to_i, to_f, to_g, to_o = four(matrix, hidden * hidden, (unit < hidden) & (source < hidden))
    state, cell = tl.zeros((rows, padded), to_i.dtype), tl.zeros((rows, padded), tl.float32)
    for step in tl.range(steps, num_stages=3):
        slot = first + step * stride
        at, gate_at = slot * hidden + unit, slot * (4 * hidden) + unit
        i, f, g, o = four(gates + gate_at, hidden, mask)
        tl.store(earlier + at, state, mask)
        i = tl.sigmoid(tl.dot(state, to_i) + i)
        f = tl.sigmoid(tl.dot(state, to_f) + f)
        g = tanh(tl.dot(state, to_g) + g)
        o = tl.sigmoid(tl.dot(state, to_o) + o)
        cell = f * cell + i * g
        state = (o * tanh(cell)).to(to_i.dtype)
        tl.store(outputs + at, state, mask)
        tl.store(cells + at, cell, mask)
        tl.store(opened + gate_at, i, mask)
        tl.store(opened + gate_at + hidden, f, mask)
        tl.store(opened + gate_at + 2 * hidden, g, mask)
        tl.store(opened + gate_at + 3 * hidden, o, mask)


@triton.jit
def backward_kernel(
    upstream: tl.tensor,
    weights: tl.tensor,
    opened: tl.tensor,
    cells: tl.tensor,
    gradients: tl.tensor,
    sequences: tl.tensor,
    steps: tl.tensor,
    inner: tl.tensor,
    hidden: tl.constexpr,
    padded: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    first, stride, real = first_slots(sequences, steps, inner, rows)
    unit, gate_unit = tl.arange(0, padded)[None, :], tl.arange(0, padded)[:, None]
    mask = real & (unit < hidden)
    matrix = weights + (tl.program_id(1) * 4 * hidden + gate_unit) * hidden + unit
    from_i, from_f, from_g, from_o = four(matrix, hidden * hidden, (unit < hidden) & (gate_unit < hidden))
    by_state, by_cell = tl.zeros((rows, padded), tl.float32), tl.zeros((rows, padded), tl.float32)
    for back in tl.range(steps, num_stages=3):
        slot = first + (steps - 1 - back) * stride
        at, gate_at = slot * hidden + unit, slot * (4 * hidden) + unit
        i, f, g, o = four(opened + gate_at, hidden, mask)
        i, f, g, o = i.to(tl.float32), f.to(tl.float32), g.to(tl.float32), o.to(tl.float32)
        shown = tanh(tl.load(cells + at, mask, 0.0).to(tl.float32))
        before = tl.load(cells + (slot - stride) * hidden + unit, mask & (slot != first), 0.0)
        by_state += tl.load(upstream + at, mask, 0.0)
        by_cell += by_state * o * (1 - shown * shown)
        by_i = (by_cell * g * i * (1 - i)).to(from_i.dtype)
        by_f = (by_cell * before * f * (1 - f)).to(from_i.dtype)
        by_g = (by_cell * i * (1 - g * g)).to(from_i.dtype)
        by_o = (by_state * shown * o * (1 - o)).to(from_i.dtype)
        by_cell *= f
        by_state = tl.dot(by_i, from_i, tl.dot(by_f, from_f, tl.dot(by_g, from_g, tl.dot(by_o, from_o))))
        tl.store(gradients + gate_at, by_i, mask)
        tl.store(gradients + gate_at + hidden, by_f, mask)
        tl.store(gradients + gate_at + 2 * hidden, by_g, mask)
        tl.store(gradients + gate_at + 3 * hidden, by_o, mask)


def launch(kernel: Any, x: Tensor, weights: Tensor, *others: Tensor) -> None:
    (outer, steps, inner, _), (directions, _, hidden) = x.shape, weights.shape
    padded = triton.next_power_of_2(hidden)
    kernel[triton.cdiv(outer * inner, ROWS), directions](
        x, weights, *others, outer * inner, steps, inner, hidden, padded, ROWS, num_warps=max(1, padded // 16)
    )


@torch.library.custom_op("earmark::lstm", mutates_args=())
def lstm(gates: Tensor, weights: Tensor) -> list[Tensor]:
    """From the input's share of the gates, and weights [directions, 4 * hidden, hidden]. The outputs come first."""
    outputs, earlier = (gates.new_empty(*gates.shape[:-1], gates.shape[-1] // 4) for _ in range(2))
    # Gates near one need the finer steps of float16.
    opened, cells = (torch.empty_like(each, dtype=torch.float16) for each in (gates, outputs))
    launch(forward_kernel, gates, weights, outputs, earlier, opened, cells)
    return [outputs, earlier, opened, cells]


def keep(ctx: Any, inputs: tuple[Tensor, Tensor], output: list[Tensor]) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(inputs[1], *output[1:])


def backward(ctx: Any, upstream: list[Tensor]) -> tuple[Tensor, Tensor]:
    weights, earlier, opened, cells = ctx.saved_tensors
    gradients = torch.empty_like(opened, dtype=weights.dtype)
    launch(backward_kernel, upstream[0].contiguous(), weights, opened, cells, gradients)
    by_direction = (each.flatten(0, 2).chunk(len(weights), dim=1) for each in (gradients, earlier))
    return gradients, torch.stack([gates.T @ states for gates, states in zip(*by_direction, strict=True)])


lstm.register_autograd(backward, setup_context=keep)
