"""Simple recurrent units, in two groups of channels."""

import torch
from torch import Tensor, nn

from .. import gpu
from ..fused import library, sru

GROUPS = 2


def recur(projected: Tensor, skipped: Tensor, weights: Tensor, directions: int) -> Tensor:
    """Along the first axis. `projected` holds each unit's candidate, forget gate and output gate."""

    def in_running_order(x: Tensor) -> Tensor:
        forward, *backward = x.chunk(directions, dim=-1)
        return torch.cat([forward, *(each.flip(0) for each in backward)], dim=-1)

    candidates, forgets, shown = projected.chunk(3, dim=-1)
    forget_weight, shown_weight, forget_bias, shown_bias = weights.to(projected.dtype)
    cells = [torch.zeros_like(candidates[0])]
    for candidate, forget in zip(*map(in_running_order, (candidates, forgets + forget_bias)), strict=True):
        cells.append(candidate.lerp(cells[-1], torch.addcmul(forget, forget_weight, cells[-1]).sigmoid()))
    stacked = torch.stack(cells)
    before, after = in_running_order(stacked[:-1]), in_running_order(stacked[1:])
    return skipped.lerp(after, torch.addcmul(shown + shown_bias, shown_weight, before).sigmoid())


class SruLayer(nn.Module):
    """Each group's [steps, rows, inputs] to the same with `outputs`, of which each direction has an equal part."""

    def __init__(self, inputs: int, outputs: int, directions: int) -> None:
        super().__init__()
        self.directions, parts = directions, 3 if inputs == outputs else 4
        self.groups = nn.ModuleList(nn.Linear(inputs, parts * outputs, bias=False) for _ in range(GROUPS))
        for matrix in self.groups.parameters():
            nn.init.kaiming_uniform_(matrix, nonlinearity="linear")
        # Per unit: the cell's weight in the forget gate and in the output gate, and the two gates' biases.
        self.gates = nn.Parameter(torch.zeros(GROUPS, 4, outputs))

    def forward(self, groups: list[Tensor]) -> list[Tensor]:
        results, outputs = [], self.gates.shape[-1]
        for x, layer, weights in zip(groups, self.groups, self.gates, strict=True):
            projected = layer(x)
            skipped = x.to(projected.dtype)
            if x.shape[-1] != outputs:
                projected, skipped = projected.split(3 * outputs, dim=-1)
            fused = library.applies(projected) and outputs % (self.directions * library.LANES) == 0
            operator = gpu.sru if gpu.applies(projected) else sru.recur if fused else recur
            results.append(operator(projected, skipped, weights, self.directions))
        return results


class GroupedSru(nn.Module):
    """A layer norm and SRU layers along the first axis of [steps, rows, width], each step reading `window` steps."""

    def __init__(self, width: int, layers: int, window: int, directions: int) -> None:
        super().__init__()
        self.window, outputs = window, width // GROUPS
        self.norm = nn.LayerNorm(width)
        self.layers = nn.Sequential(
            *(SruLayer(outputs * (1 if n else window), outputs, directions) for n in range(layers))
        )

    def forward(self, x: Tensor) -> Tensor:
        steps = len(x) + 1 - self.window
        windows = [
            torch.cat([group[first : first + steps] for first in range(self.window)], dim=-1)
            for group in self.norm(x).chunk(GROUPS, dim=-1)
        ]
        return torch.cat(self.layers(windows), dim=-1)
