"""The recurrence of a group of simple recurrent units, on [steps, rows, units]."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from .lstm_operator import first_slots, four

TILE = 256


@triton.jit
def places(slot: tl.tensor, unit: tl.tensor, units: tl.constexpr, directions: tl.constexpr) -> tl.tensor:
    """Among the outputs, and among the candidates, which the two gates follow."""
    token = slot // directions
    return token * units + unit, token * (3 * units) + unit


@triton.jit
def forward_kernel(
    projected: tl.tensor,
    skipped: tl.tensor,
    weights: tl.tensor,
    outputs: tl.tensor,
    earlier: tl.tensor,
    steps: tl.tensor,
    sequences: tl.tensor,
    units: tl.constexpr,
    directions: tl.constexpr,
    padded: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    first, stride, real = first_slots(sequences, steps, sequences, rows)
    lane = tl.arange(0, padded)[None, :]
    unit, mask = tl.program_id(1) * (units // directions) + lane, real & (lane < units // directions)
    forget_weight, shown_weight, forget_bias, shown_bias = four(weights + unit, units, lane < units // directions)
    cell = tl.zeros((rows, padded), tl.float32)
    for step in tl.range(steps, num_stages=4):
        at, gate_at = places(first + step * stride, unit, units, directions)
        candidate, passed = tl.load(projected + gate_at, mask, 0.0), tl.load(skipped + at, mask, 0.0)
        forget = tl.sigmoid(forget_weight * cell + forget_bias + tl.load(projected + gate_at + units, mask, 0.0))
        shown = tl.sigmoid(shown_weight * cell + shown_bias + tl.load(projected + gate_at + 2 * units, mask, 0.0))
        tl.store(earlier + at, cell, mask)
        cell = forget * (cell - candidate) + candidate
        tl.store(outputs + at, shown * (cell - passed) + passed, mask)


@triton.jit
def backward_kernel(
    projected: tl.tensor,
    skipped: tl.tensor,
    weights: tl.tensor,
    earlier: tl.tensor,
    upstream: tl.tensor,
    by_projected: tl.tensor,
    by_skipped: tl.tensor,
    by_weights: tl.tensor,
    steps: tl.tensor,
    sequences: tl.tensor,
    units: tl.constexpr,
    directions: tl.constexpr,
    padded: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    first, stride, real = first_slots(sequences, steps, sequences, rows)
    lane = tl.arange(0, padded)[None, :]
    unit, mask = tl.program_id(1) * (units // directions) + lane, real & (lane < units // directions)
    forget_weight, shown_weight, forget_bias, shown_bias = four(weights + unit, units, lane < units // directions)
    by_cell = tl.zeros((rows, padded), tl.float32)
    by_forget_weight, by_shown_weight, by_forget_bias, by_shown_bias = by_cell, by_cell, by_cell, by_cell
    for back in tl.range(steps, num_stages=4):
        at, gate_at = places(first + (steps - 1 - back) * stride, unit, units, directions)
        candidate, passed = tl.load(projected + gate_at, mask, 0.0), tl.load(skipped + at, mask, 0.0)
        before, by_output = tl.load(earlier + at, mask, 0.0), tl.load(upstream + at, mask, 0.0)
        forget = tl.sigmoid(forget_weight * before + forget_bias + tl.load(projected + gate_at + units, mask, 0.0))
        shown = tl.sigmoid(shown_weight * before + shown_bias + tl.load(projected + gate_at + 2 * units, mask, 0.0))
        by_shown = by_output * (forget * (before - candidate) + candidate - passed) * shown * (1 - shown)
        by_cell += by_output * shown
        by_forget = by_cell * (before - candidate) * forget * (1 - forget)
        tl.store(by_skipped + at, by_output * (1 - shown), mask)
        tl.store(by_projected + gate_at, by_cell * (1 - forget), mask)
        tl.store(by_projected + gate_at + units, by_forget, mask)
        tl.store(by_projected + gate_at + 2 * units, by_shown, mask)
        by_cell = by_cell * forget + by_forget * forget_weight + by_shown * shown_weight
        by_forget_weight += by_forget * before
        by_shown_weight += by_shown * before
        by_forget_bias += by_forget
        by_shown_bias += by_shown
    sums = by_weights + (tl.program_id(0) * rows + tl.arange(0, rows)[:, None]) * (4 * units) + unit
    tl.store(sums, by_forget_weight, mask)
    tl.store(sums + units, by_shown_weight, mask)
    tl.store(sums + 2 * units, by_forget_bias, mask)
    tl.store(sums + 3 * units, by_shown_bias, mask)


def launch(kernel: Any, directions: int, *tensors: Tensor) -> None:
    """The second tensor has the outputs' shape. Those that are written are contiguous already."""
    steps, sequences, units = tensors[1].shape
    padded = triton.next_power_of_2(units // directions)
    rows = max(1, TILE // padded)
    kernel[triton.cdiv(sequences, rows), directions](
        *(each.contiguous() for each in tensors), steps, sequences, units, directions, padded, rows, num_warps=2
    )


def empty_outputs(projected: Tensor, skipped: Tensor, weights: Tensor, directions: int) -> tuple[Tensor, Tensor]:
    return skipped.new_empty(skipped.shape), skipped.new_empty(skipped.shape, dtype=torch.float32)


def empty_gradients(projected: Tensor, skipped: Tensor, weights: Tensor, *_: object) -> list[Tensor]:
    """The weights' is one for each row."""
    by_weights = weights.new_empty(skipped.shape[1], *weights.shape)
    return [projected.new_empty(projected.shape), skipped.new_empty(skipped.shape), by_weights]


@torch.library.custom_op("earmark::sru", mutates_args=())
def sru(projected: Tensor, skipped: Tensor, weights: Tensor, directions: int) -> tuple[Tensor, Tensor]:
    """The outputs, and each step's cells before it."""
    results = empty_outputs(projected, skipped, weights, directions)
    launch(forward_kernel, directions, projected, skipped, weights, *results)
    return results


@torch.library.custom_op("earmark::sru_gradients", mutates_args=())
def sru_gradients(
    projected: Tensor, skipped: Tensor, weights: Tensor, earlier: Tensor, upstream: Tensor, directions: int
) -> list[Tensor]:
    results = empty_gradients(projected, skipped, weights)
    launch(backward_kernel, directions, projected, skipped, weights, earlier, upstream, *results)
    return results


def keep(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor, int], output: tuple[Tensor, Tensor]) -> None:
    ctx.directions = inputs[3]
    ctx.save_for_backward(*inputs[:3], output[1])


def backward(ctx: Any, upstream: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    by_projected, by_skipped, by_weights = sru_gradients(*ctx.saved_tensors, upstream, ctx.directions)
    return by_projected, by_skipped, by_weights.sum(dim=0), None


sru.register_fake(empty_outputs)
sru_gradients.register_fake(empty_gradients)
sru.register_autograd(backward, setup_context=keep)
