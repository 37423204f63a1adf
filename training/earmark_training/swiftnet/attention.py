"""Attention over a window of past frames, in which a token is a whole frame."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import Prelu

HEADS = 4


class Heads(nn.Module):
    """[batch, frames, bands, inputs] to normalised tokens, [batch, heads, frames, bands * width]."""

    def __init__(self, inputs: int, heads: int, width: int, bands: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, heads * width)
        self.activation = Prelu(heads)
        self.gain = nn.Parameter(torch.ones(heads, 1, bands * width))
        self.bias = nn.Parameter(torch.zeros(heads, 1, bands * width))

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.activation(self.project(x).unflatten(-1, (len(self.gain), -1)).movedim(3, 1).flatten(-2))
        tokens = functional.layer_norm(tokens, tokens.shape[-1:])
        return torch.addcmul(self.bias.to(tokens.dtype), tokens, self.gain.to(tokens.dtype))


class Attention(nn.Module):
    def __init__(self, width: int, bands: int, frames: int) -> None:
        super().__init__()
        self.frames = frames
        self.query, self.key = (Heads(width, HEADS, width // HEADS // 4, bands) for _ in range(2))
        self.value = Heads(width, HEADS, width // HEADS, bands)
        self.output = Heads(width, 1, width, bands)

    def forward(self, x: Tensor) -> Tensor:
        visible = x.new_ones(x.shape[1], x.shape[1], dtype=torch.bool).tril().triu(1 - self.frames)
        attended = functional.scaled_dot_product_attention(self.query(x), self.key(x), self.value(x), visible)
        return self.output(attended.unflatten(-1, (x.shape[2], -1)).movedim(1, 3).flatten(-2)).view(x.shape)
