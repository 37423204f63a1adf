"""eSTOI (Jensen and Taal, 2016) on the model's own spectra, so that it has a gradient."""

import torch
from torch import Tensor

from .units import BINS, RATE, WINDOW

LOWEST_BAND_HZ, THIRD_OCTAVES = 150, 15
SEGMENT_FRAMES, SEGMENT_STEP = 24, 4
# Relative to the target's mean. It stands in for the measure's removal of silent frames.
FLOOR = 1e-4


def standardised(x: Tensor, dim: int) -> Tensor:
    centred = x - x.mean(dim=dim, keepdim=True)
    return centred * (centred.square().sum(dim=dim, keepdim=True) + FLOOR).rsqrt()


def intelligibility(output_power: Tensor, target_power: Tensor) -> Tensor:
    """From powers [batch, frames, BINS]: each row's mean over the segments with speech, or zero without any."""
    hertz = torch.arange(BINS, device=target_power.device) * RATE / WINDOW
    band_of_bin = (3 * torch.log2(hertz / LOWEST_BAND_HZ)).round()
    bands = (band_of_bin[:, None] == torch.arange(THIRD_OCTAVES, device=hertz.device)).float()
    powers = torch.stack([output_power, target_power]) @ bands
    powers = powers / (powers[1].mean(dim=(1, 2), keepdim=True) + 1e-6)
    segments = (powers + FLOOR).sqrt().unfold(2, min(SEGMENT_FRAMES, powers.shape[2]), SEGMENT_STEP)
    output, target = standardised(standardised(segments, dim=-1), dim=-2)
    spoken = (segments[1].square().mean(dim=-2) > 30 * FLOOR).float().mean(dim=-1) > 0.5
    return ((output * target).sum(dim=-2).mean(dim=-1) * spoken).sum(dim=-1) / spoken.sum(dim=-1).clamp(min=1)
