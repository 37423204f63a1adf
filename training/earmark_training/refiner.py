"""Corrects the mask below 1 kHz bin by bin, where most of the error lies."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import gpu, spectra
from .layers import LOW_BAND_BINS, Norm, zeroed
from .sampling import by_column
from .separator import per_voice

REFINED_BINS, REACH = 32, 2
# A bin's neighbours as steps in time and in frequency, with the bin itself in the middle.
TAPS = [(dt, df) for dt in range(-REACH, REACH + 1) for df in range(abs(dt) - REACH, REACH - abs(dt) + 1)]
OWN = len(TAPS) // 2
HIDDEN, LAYERS, NOTE = 64, 2, 14
LARGEST_GAIN = 2


class Surroundings(NamedTuple):
    """Each ends in [frames, mixtures or batch, REFINED_BINS]."""

    turned: Tensor  # [2, TAPS, ...]: the neighbours at unit power, with the bin's own phase at zero
    log_power: Tensor
    to_ratio: Tensor  # makes `turned` the neighbours' ratio to the bin, unless the bin is nearly empty
    gains: Tensor  # [TAPS, ...]


def neighbours(frames: Tensor, lookahead: bool) -> Tensor:
    """[frames, batch, BINS] to [TAPS, frames, batch, REFINED_BINS]. Later frames are zero without the lookahead."""
    padded = functional.pad(frames[..., : REFINED_BINS + REACH], (REACH, 0, 0, 0, REACH, REACH))
    taps = torch.stack([padded[REACH + dt :, :, REACH + df :][: len(frames), :, :REFINED_BINS] for dt, df in TAPS])
    if not lookahead:
        taps[OWN + REACH + 1 :].zero_()
    return taps


@cache
def steady_signs(device: torch.device) -> Tensor:
    """A steady tone at the centre of an odd bin turns by half a circle in one hop."""
    return torch.tensor([[(-1.0) ** (dt * (f + df)) for f in range(REFINED_BINS)] for dt, df in TAPS], device=device)


def surroundings(mixture: Tensor, level: Tensor, gains: Tensor, lookahead: bool) -> Surroundings:
    """`gains` are those without the lookahead, which are known for later frames too."""
    taps = neighbours(mixture.transpose(0, 1), lookahead) * level.transpose(0, 1).rsqrt()
    powers = spectra.power(taps)
    mean, own = powers.mean(dim=0) + 1e-7, powers[OWN]
    turned = taps * (taps[OWN].conj() * (mean * (own + 1e-3 * mean)).rsqrt())
    planes = torch.stack([turned.real, turned.imag]) * steady_signs(own.device)[:, None, None]
    to_ratio = (own * mean).sqrt() / (own + 0.1 * mean)
    return Surroundings(planes, 0.2 * mean.log(), to_ratio, neighbours(gains.detach(), lookahead))


class ChannelsFirst(nn.Linear):
    """With channels first, everything between the layers runs on contiguous rows."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias[:, None], self.weight, x)


class Refiner(nn.Module):
    """Mixes each bin with its neighbours, to part voices that share it. A band's state is too coarse for that."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = Norm(width)
        self.notes = nn.Linear(width, LOW_BAND_BINS * NOTE)
        self.encoder = ChannelsFirst(5 * len(TAPS) + 1 + NOTE, 2 * HIDDEN)
        self.layers = nn.ModuleList(ChannelsFirst(HIDDEN, 2 * HIDDEN) for _ in range(LAYERS))
        self.filter = zeroed(ChannelsFirst(HIDDEN, 2 * (len(TAPS) + 1)))

    def forward(self, x: Tensor, mask: tuple[Tensor, Tensor], around: Surroundings) -> tuple[Tensor, Tensor]:
        notes = self.notes(self.norm(x[:, :, : REFINED_BINS // LOW_BAND_BINS])).view(-1, NOTE).T
        turned, log_power, to_ratio, gains = (
            per_voice(each.to(notes.dtype), x.shape[1], dim=-2).flatten(-3) for each in around
        )
        low = torch.stack([part[..., :REFINED_BINS] for part in mask])
        gains[OWN] = low[0].detach().flatten()
        low = low + 0.3 * by_column(self.correction, notes, turned, log_power, to_ratio, gains).view_as(low)
        low = low * (low.square().sum(dim=0) / LARGEST_GAIN**2).clamp(min=1).rsqrt()
        real, imaginary = (
            torch.cat([new, old[..., REFINED_BINS:]], dim=-1) for new, old in zip(low, mask, strict=True)
        )
        return real, imaginary

    @gpu.compiled
    def correction(self, notes: Tensor, turned: Tensor, log_power: Tensor, to_ratio: Tensor, gains: Tensor) -> Tensor:
        """With a column for each bin of each frame."""
        features = torch.cat([*turned, *(turned * gains), 2 * gains - 1, log_power[None], notes])
        hidden = functional.glu(self.encoder(features), dim=0)
        for layer in self.layers:
            hidden = hidden + functional.glu(layer(hidden), dim=0)
        offset, taps = self.filter(hidden).split([2, 2 * len(TAPS)])
        rotated = torch.cat([turned[1], -turned[0]])
        return offset + to_ratio * torch.stack([(taps * each).sum(dim=0) for each in (turned.flatten(0, 1), rotated)])
