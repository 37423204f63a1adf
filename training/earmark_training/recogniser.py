"""A small speaker encoder. It trains by itself, many times faster than a separator, and is frozen inside one."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import spectra
from .units import BINS

WIDTH, PRINT = 192, 128
DELAYS = (1, 2, 4)
# The voice print is followed over 1, 2, 4, ... frames, and each span gives a likeness and a strength.
SPANS = 8
EVIDENCE = 2 * SPANS
# Added to every likeness outside training, since muting the owner is worse than letting a stranger through.
LENIENCE = 0.3
# The most by which training shrinks and raises a row's likenesses.
LARGEST_SHRINK, LARGEST_RAISE = 0.55, 0.18


class DelayLayer(nn.Module):
    """A residual layer that reads each frame and one earlier frame."""

    def __init__(self, delay: int) -> None:
        super().__init__()
        self.delay = delay
        self.norm = nn.LayerNorm(WIDTH)
        self.mix = nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        now = self.norm(x)
        return x + functional.silu(self.mix(torch.cat([now, spectra.delayed(now, self.delay)], dim=-1)))


class Recogniser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Linear(2 * BINS, WIDTH)
        self.layers = nn.ModuleList(DelayLayer(delay) for delay in DELAYS)
        self.norm = nn.LayerNorm(WIDTH)
        self.expand = nn.Linear(WIDTH, 2 * WIDTH)
        self.speech = nn.Linear(WIDTH, 1)
        self.project = nn.Linear(2 * WIDTH, PRINT, bias=False)

    def forward(self, log_power: Tensor, pooled_frames: int = 1) -> Tensor:
        """[batch, frames, BINS] to voice prints, each the mean over `pooled_frames`. Pauses weigh little."""
        x = self.encoder(torch.cat(spectra.magnitudes(log_power), dim=-1))
        x = self.norm(nn.Sequential(*self.layers)(x))
        hidden = functional.silu(self.expand(x)) * self.speech(x).sigmoid()
        return self.project(hidden.unflatten(1, (-1, pooled_frames)).mean(dim=2)).float()

    def enroll(self, log_power: Tensor) -> Tensor:
        return self(log_power, log_power.shape[1])[:, 0]


def misjudged(likeness: Tensor) -> Tensor:
    """Errs on some rows as the recogniser does on voices it never heard, which it cannot do on the training voices.

    A separator that has never taken a stranger for the owner keeps to the stranger when the owner joins in.
    """
    shrink, raised = torch.rand(2, *likeness.shape[:-1], 1, device=likeness.device)
    return likeness * (1 - LARGEST_SHRINK * shrink**2) + LARGEST_RAISE * raised**3


def evidence(prints: Tensor, enrolled: Tensor, training: bool) -> Tensor:
    """Compares [mixtures, frames, PRINT] with the [batch, PRINT] of their speakers, as [frames, batch, EVIDENCE].

    These few numbers cannot name a voice, so a separator cannot learn the training voices from them.
    """
    rates = 0.5 ** torch.arange(SPANS, device=prints.device)[:, None, None]
    weights = (rates * (1 - rates) ** spectra.frame_ages(prints.shape[1], prints.device)).tril()
    followed = (weights.flatten(0, 1) @ prints).float()
    enrolled = enrolled.unflatten(0, (len(prints), -1))
    length = enrolled.norm(dim=-1, keepdim=True)
    strength = followed.norm(dim=-1).unsqueeze(1) / length + 1e-3
    likeness = (enrolled @ followed.mT).float() / length.square() / strength
    likeness = misjudged(likeness) if training else likeness + LENIENCE
    both = torch.cat([4 * likeness - 2, 2 * strength.sqrt() - 1.5], dim=-1)
    return both.view(-1, EVIDENCE, prints.shape[1]).permute(2, 0, 1).contiguous()
