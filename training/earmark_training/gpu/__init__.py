"""What makes a training step fast on a GPU: recurrences in Triton, and compiled layers."""

from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

Method = TypeVar("Method", bound=Callable[..., Any])
# The shared memory that the widest LSTM takes, which an H100 has.
LSTM_BYTES = 200 * 1024
enabled = False


def enable() -> bool:
    """Loads the operators if Triton is installed and can run them here."""
    global enabled  # noqa: PLW0603
    fits = (
        not torch.cuda.is_available() or torch.cuda.get_device_properties().shared_memory_per_block_optin >= LSTM_BYTES
    )
    enabled = fits and find_spec("triton") is not None
    if enabled:
        for operator in ("lstm_operator", "sru_operator"):
            import_module(f".{operator}", __name__)
        # Each shape of a layer is compiled by itself.
        import_module("torch._dynamo").config.recompile_limit = 32
    return enabled


def applies(x: Tensor) -> bool:
    """Only in a training step, whose few shapes are worth compiling."""
    return enabled and x.is_cuda and torch.is_autocast_enabled("cuda")


def compiled(method: Method) -> Method:
    """For a method whose first argument is a tensor."""
    fast = cache(lambda: torch.compile(method, dynamic=False))

    @wraps(method)
    def run(*arguments: Any) -> Any:
        return (fast() if applies(arguments[1]) else method)(*arguments)

    return cast(Method, run)


def lstm(layer: nn.LSTM, x: Tensor) -> Tensor:
    """Along the second axis of [outer, steps, inner, width]."""
    from_input, from_state, input_bias, state_bias = (torch.cat(each) for each in zip(*layer.all_weights, strict=True))
    gates = functional.linear(x, from_input, input_bias + state_bias)
    weights = from_state.to(gates.dtype).view(-1, 4 * layer.hidden_size, layer.hidden_size)
    return torch.ops.earmark.lstm(gates.contiguous(), weights)[0]


def sru(projected: Tensor, skipped: Tensor, weights: Tensor, directions: int) -> Tensor:
    return torch.ops.earmark.sru(projected, skipped, weights, directions)[0]
