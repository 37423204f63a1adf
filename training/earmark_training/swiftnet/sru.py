"""Simple recurrent units, in two groups of channels."""

import torch
from torch import Tensor, nn

GROUPS = 2


class SruLayer(nn.Module):
    """[steps, rows, GROUPS, inputs] to the same with `outputs`, of which each direction has an equal part."""

    def __init__(self, inputs: int, outputs: int, directions: int) -> None:
        super().__init__()
        self.directions, self.parts = directions, 3 if inputs == outputs else 4
        self.groups = nn.ModuleList(nn.Linear(inputs, self.parts * outputs, bias=False) for _ in range(GROUPS))
        for matrix in self.groups.parameters():
            nn.init.kaiming_uniform_(matrix, nonlinearity="linear")
        # Per unit: the cell's weight in the forget gate and in the output gate, and the two gates' biases.
        self.gates = nn.Parameter(torch.zeros(GROUPS, 4, outputs))

    def in_running_order(self, x: Tensor) -> Tensor:
        """Reverses the steps of the second direction's units."""
        if self.directions == 1:
            return x
        forward, backward = x.chunk(2, dim=-1)
        return torch.cat([forward, backward.flip(0)], dim=-1)

    def forward(self, x: Tensor) -> Tensor:
        projected = torch.stack([layer(group) for layer, group in zip(self.groups, x.unbind(2), strict=True)], dim=2)
        candidates, forgets, shown, *skipped = projected.unflatten(-1, (self.parts, -1)).unbind(-2)
        forget_weight, shown_weight, forget_bias, shown_bias = self.gates.to(projected.dtype).unbind(1)
        cells = [torch.zeros_like(candidates[0])]
        for candidate, forget in zip(*map(self.in_running_order, (candidates, forgets + forget_bias)), strict=True):
            cells.append(candidate.lerp(cells[-1], torch.addcmul(forget, forget_weight, cells[-1]).sigmoid()))
        stacked = torch.stack(cells)
        before, after = self.in_running_order(stacked[:-1]), self.in_running_order(stacked[1:])
        shown = torch.addcmul(shown + shown_bias, shown_weight, before).sigmoid()
        return (skipped[0] if skipped else x.to(after.dtype)).lerp(after, shown)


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
        grouped, steps = self.norm(x).unflatten(-1, (GROUPS, -1)), len(x) + 1 - self.window
        windows = torch.cat([grouped[first : first + steps] for first in range(self.window)], dim=-1)
        return self.layers(windows).flatten(-2)
