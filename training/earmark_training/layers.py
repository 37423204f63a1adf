"""Layers that the models share. Band states are [frames, batch, BANDS, width]."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import gpu
from .fused import library
from .fused.lstm import residual_lstm
from .units import BINS, LOW_BINS

LOW_BANDS, LOW_BAND_BINS, LOW_BAND_MARGIN = 16, 8, 4
HIGH_BANDS, HIGH_BAND_BINS = 4, 32
BANDS = LOW_BANDS + HIGH_BANDS
# The frames of a lookahead that fit 96 ms.
CHUNK = 4


def zeroed(layer: nn.Linear) -> nn.Linear:
    """A layer that starts as no change, so that adding it loses no training."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def repeated(x: Tensor, times: int, dim: int) -> Tensor:
    """As `repeat_interleave`, whose gradient takes several times as long in bfloat16."""
    dim %= x.ndim
    return torch.stack([x] * times, dim=dim + 1).flatten(dim, dim + 1)


def along_frames(lstm: nn.LSTM, x: Tensor) -> Tensor:
    """On [frames, batch, width]."""
    return gpu.lstm(lstm, x[None])[0] if gpu.applies(x) else lstm(x)[0]


class Norm(nn.LayerNorm):
    """On a GPU, PyTorch's own takes ten times as long over such short rows."""

    def forward(self, x: Tensor) -> Tensor:
        return self.of_rows(x.reshape(-1, x.shape[-1])).view(x.shape)

    @gpu.compiled
    def of_rows(self, rows: Tensor) -> Tensor:
        return functional.layer_norm(rows, self.normalized_shape, self.weight, self.bias, self.eps).to(rows.dtype)


class Mlp(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.expand = nn.Linear(inputs, hidden)
        self.project = nn.Linear(hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.project(functional.silu(self.expand(x)))


class BandSplit(nn.Module):
    """[..., BINS, planes] to [..., BANDS, width], by one projection below 4 kHz and one above."""

    def __init__(self, planes: int, width: int) -> None:
        super().__init__()
        self.low = nn.Linear((LOW_BAND_BINS + 2 * LOW_BAND_MARGIN) * planes, width)
        self.high = nn.Linear(HIGH_BAND_BINS * planes, width)

    def forward(self, features: Tensor) -> Tensor:
        planes = features.shape[-1]
        flat = features.flatten(-2)
        low = functional.pad(flat[..., : (LOW_BINS + LOW_BAND_MARGIN) * planes], (LOW_BAND_MARGIN * planes, 0))
        # With margins of half a band, each band's span is two neighbouring pieces.
        pieces = low.unflatten(-1, (LOW_BANDS + 1, -1))
        low = torch.cat([pieces[..., :-1, :], pieces[..., 1:, :]], dim=-1)
        high = flat[..., LOW_BINS * planes :].unflatten(-1, (HIGH_BANDS, -1)).contiguous()
        return torch.cat([self.low(low), self.high(high)], dim=-2)


def bounded_mask(logit: Tensor, real: Tensor, imaginary: Tensor) -> tuple[Tensor, Tensor]:
    """A sigmoid gain times a correction near one."""
    gain = logit.sigmoid()
    return gain * (1 + 0.5 * real.tanh()), gain * imaginary.tanh()


class MaskDecoder(nn.Module):
    """Band states to a bounded complex mask."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.low = Mlp(width, hidden, 3 * LOW_BAND_BINS)
        self.high = Mlp(width, hidden, 3 * HIGH_BAND_BINS)
        for head in (self.low, self.high):
            head.project.weight.data *= 0.1

    def forward(self, bands: Tensor, low_gain_bias: Tensor) -> tuple[Tensor, Tensor]:
        # Short and long mixtures have as many rows, so they share one compilation.
        real, imaginary = self.of_rows(bands.flatten(0, 1), low_gain_bias.flatten(0, 1))
        return real.unflatten(0, bands.shape[:2]), imaginary.unflatten(0, bands.shape[:2])

    @gpu.compiled
    def of_rows(self, bands: Tensor, low_gain_bias: Tensor) -> tuple[Tensor, Tensor]:
        low, high = (part.contiguous() for part in self.norm(bands).split([LOW_BANDS, HIGH_BANDS], dim=-2))
        planes = [out.unflatten(-1, (3, -1)).movedim(-2, 0).flatten(-2) for out in (self.low(low), self.high(high))]
        logit, real, imaginary = torch.cat(planes, dim=-1).float()
        return bounded_mask(logit + functional.pad(low_gain_bias, (0, BINS - LOW_BINS)), real, imaginary)


class ResidualLstm(nn.Module):
    """Layer norm, an LSTM along the second axis of [outer, steps, inner, width], and a projection added back."""

    def __init__(self, width: int, hidden: int, bidirectional: bool) -> None:
        super().__init__()
        self.norm = Norm(width)
        self.lstm = nn.LSTM(width, hidden, bidirectional=bidirectional)
        self.project = nn.Linear(hidden * (1 + bidirectional), width)

    def forward(self, x: Tensor) -> Tensor:
        if library.applies(x) and x.shape[-1] == library.WIDTH:
            return residual_lstm(x, self.norm, self.lstm, self.project)
        if gpu.applies(x):
            return x + self.project(gpu.lstm(self.lstm, self.norm(x)))
        steps_first = self.norm(x).transpose(0, 1)
        return x + self.project(self.lstm(steps_first.flatten(1, 2))[0]).view_as(steps_first).transpose(0, 1)


class Lookahead(ResidualLstm):
    """A BiLSTM inside each chunk of frames, from zero state, so no frame sees past its own chunk."""

    def __init__(self, width: int, hidden: int, chunk: int) -> None:
        super().__init__(width, hidden, bidirectional=True)
        self.chunk = chunk
        self.project.weight.data *= 0.3

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(1, 2).unflatten(0, (-1, self.chunk))).reshape(x.shape)
