"""A step is thousands of small kernels, which Python cannot start as fast as a GPU runs them."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

STREAMS = 8
# The first calls of a kind compile, and make the state that a recording then refers to.
CALLS_BEFORE_RECORDING = 2


class Replayed:
    """Records a step once for each set of shapes and options, and replays it. The results last until the next call."""

    def __init__(self, step: Callable[..., dict[str, Tensor]]) -> None:
        # The default stream cannot be recorded.
        self.step, self.stream, self.memory = step, torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self.stream.wait_stream(torch.cuda.current_stream())
        torch.cuda.set_stream(self.stream)
        self.calls: Counter[Hashable] = Counter()
        self.recorded: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor], dict[str, Tensor]]] = {}

    def __call__(self, batch: Sequence[Tensor], *options: Hashable) -> dict[str, Tensor]:
        kind = (*(each.shape for each in batch), *options)
        self.calls[kind] += 1
        if self.calls[kind] <= CALLS_BEFORE_RECORDING:
            return self.step(batch, *options)
        if kind not in self.recorded:
            graph, inputs = torch.cuda.CUDAGraph(), [each.clone() for each in batch]
            # The loader's thread goes on pinning memory meanwhile.
            with torch.cuda.graph(graph, self.memory, self.stream, capture_error_mode="thread_local"):
                self.recorded[kind] = graph, inputs, self.step(inputs, *options)
        graph, inputs, results = self.recorded[kind]
        for place, each in zip(inputs, batch, strict=True):
            place.copy_(each)
        graph.replay()
        return results


@cache
def side_streams() -> list[Any]:
    return [torch.cuda.Stream() for _ in range(STREAMS)]


def side_by_side(tensors: list[Tensor]) -> Iterator[Tensor]:
    """A loop over these, whose rounds must not depend on each other, and on a GPU overlap."""
    if not (tensors and tensors[0].is_cuda):
        yield from tensors
        return
    main = torch.cuda.current_stream()
    for first, stream in enumerate(side_streams()):
        stream.wait_stream(main)
        with torch.cuda.stream(stream):
            yield from tensors[first::STREAMS]
    for stream in side_streams():
        main.wait_stream(stream)
