"""The block that every pass shares. Its recurrent work is on a coarse grid: every second frame and band."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .. import gpu
from ..layers import repeated
from .attention import Attention
from .layers import Convolution, Depthwise, Prelu
from .sru import GroupedSru

BAND_WINDOW = 8


class Merge(nn.Module):
    """Lets a context, which may be on the coarse grid, gate a local state and add to it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.local, self.gate, self.shift = (Depthwise(width) for _ in range(3))

    def forward(self, local: Tensor, context: Tensor) -> Tensor:
        gate, shift = self.gate(context).sigmoid(), self.shift(context)
        if context.shape != local.shape:
            gate, shift = (repeated(repeated(each, 2, dim=2), 2, dim=1)[:, : local.shape[1]] for each in (gate, shift))
        return torch.addcmul(shift, self.local(local), gate)


class Block(nn.Module):
    def __init__(self, channels: int, hidden: int, bands: int, sru_layers: int, attention_frames: int) -> None:
        super().__init__()
        self.scale, self.shift = nn.Parameter(torch.ones(channels)), nn.Parameter(torch.zeros(channels))
        self.skip_activation = Prelu()
        self.narrow = nn.Linear(channels, hidden)
        self.narrow_norm = nn.LayerNorm(hidden)
        self.narrow_activation = Prelu()
        self.fine, self.coarse = Depthwise(hidden), Depthwise(hidden, stride=2)
        self.across_bands = GroupedSru(hidden, sru_layers, BAND_WINDOW, directions=2)
        self.spread = Convolution(hidden, hidden, frames=1, span=BAND_WINDOW, padding=BAND_WINDOW - 1)
        self.along_time = GroupedSru(hidden, sru_layers, window=1, directions=1)
        self.attention = Attention(hidden, bands // 2, attention_frames)
        self.merge_fine, self.merge_coarse, self.merge_both = (Merge(hidden) for _ in range(3))
        self.widen = nn.Linear(hidden, channels)

    @gpu.compiled
    def forward(self, x: Tensor) -> Tensor:
        skip = self.skip_activation(torch.addcmul(self.shift.to(x.dtype), x, self.scale.to(x.dtype)))
        fine = self.fine(self.narrow_activation(self.narrow_norm(self.narrow(skip))))
        coarse = self.coarse(fine)
        # Coarse frame j pools fine frames 2j - 1 and 2j, so that it waits for none.
        pooled = functional.avg_pool2d(functional.pad(fine, (0, 0, 0, 0, 1, 0)).permute(0, 3, 1, 2), 2)
        context = coarse + pooled.permute(0, 2, 3, 1)
        batch, frames, bands, _ = context.shape
        across = self.across_bands(context.flatten(0, 1).transpose(0, 1))
        context = context + self.spread(across.transpose(0, 1).unflatten(0, (batch, frames)))
        along = self.along_time(context.transpose(0, 1).flatten(1, 2))
        context = context + along.unflatten(1, (batch, bands)).transpose(0, 1)
        context = context + self.attention(context)
        merged = self.merge_both(self.merge_fine(fine, context), self.merge_coarse(coarse, context))
        return skip + self.widen(merged + fine)
