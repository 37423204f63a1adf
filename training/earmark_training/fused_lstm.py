"""The residual LSTM as one operator, from the Rust crate beside this package."""

import ctypes
import hashlib
import math
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

CRATE = Path(__file__).parent.parent / "fused-lstm/src"
WIDTH, LANES, ROWS, KEPT = 64, 16, 6, 5
library: ctypes.CDLL | None = None


def enable(cache: Path) -> bool:
    """Builds and loads the operator if this machine has AVX-512 BF16 and a Rust compiler."""
    global library  # noqa: PLW0603
    if not (torch.cpu._is_avx512_bf16_supported() and shutil.which("rustc")):
        return False
    sources = b"".join(path.read_bytes() for path in sorted(CRATE.iterdir()))
    built = cache / f"fused-lstm-{hashlib.sha256(sources).hexdigest()[:16]}.so"
    if not built.exists():
        unfinished = built.with_suffix(f".{os.getpid()}")
        options = ["--edition=2024", "--crate-type=cdylib", "-Copt-level=3", "-Ccodegen-units=1", "-Ctarget-cpu=native"]
        subprocess.run(["rustc", *options, "-o", unfinished, CRATE / "lib.rs"], check=True)
        unfinished.replace(built)
    library = ctypes.CDLL(str(built))
    return True


def applies(x: Tensor) -> bool:
    return library is not None and x.is_cpu and x.dtype == torch.bfloat16 and x.shape[-1] == WIDTH


def paired(matrix: Tensor) -> Tensor:
    """[..., rows, columns] as bfloat16 with each two rows interleaved."""
    return matrix.bfloat16().unflatten(-2, (-1, 2)).transpose(-1, -2).contiguous()


def words(*values: int | Tensor) -> ctypes.Array[ctypes.c_size_t]:
    """A C struct of sizes and pointers."""
    return (ctypes.c_size_t * len(values))(*(each.data_ptr() if isinstance(each, Tensor) else each for each in values))


def pointers(*tensors: Tensor) -> list[ctypes.c_void_p]:
    return [ctypes.c_void_p(each.data_ptr()) for each in tensors]


class Operator(torch.autograd.Function):
    """`gates` is [directions, 4 * hidden, WIDTH + hidden] and `projection` [directions, WIDTH, hidden]."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, gates: Tensor, gate_bias: Tensor, projection: Tensor, bias: Tensor) -> Tensor:
        assert library
        outer, steps, inner, _ = x.shape
        directions, _, hidden = projection.shape
        tile = 2 * ROWS * math.ceil(20 / steps)
        kept_size = math.ceil(outer * inner / tile) * directions * steps * tile * hidden * KEPT
        kept = torch.empty(kept_size if any(ctx.needs_input_grad) else 0, dtype=torch.float16)
        ctx.sizes = (outer, steps, inner, hidden, directions, tile)
        ctx.save_for_backward(x, kept, gates, projection)
        panels = paired(gates.unflatten(1, (4, -1, LANES)).permute(0, 2, 4, 1, 3).flatten(-2))
        packed_projection, output = paired(projection.mT), torch.empty_like(x)
        library.forward(words(*ctx.sizes, x, kept), *pointers(panels, gate_bias, packed_projection, bias, output))
        return output

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        assert library
        x, kept, gates, projection = ctx.saved_tensors
        directions, _, hidden = projection.shape
        upstream, x_gradient = gradients[0].contiguous(), torch.empty_like(x)
        gate_sums = torch.zeros(directions, WIDTH + hidden + ROWS, 4 * hidden)
        projection_sums = torch.zeros(directions, hidden + ROWS, WIDTH)
        packed = [paired(each) for each in (gates[..., :WIDTH], gates[..., WIDTH:], projection)]
        library.backward(
            words(*ctx.sizes, x, kept), words(*packed, gate_sums, projection_sums), *pointers(upstream, x_gradient)
        )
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
