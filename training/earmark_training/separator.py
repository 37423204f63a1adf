"""What every model is: a mask for a mixture, and a judge of whether the owner speaks at all."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from . import spectra
from .layers import Mlp, along_frames, repeated, zeroed
from .recogniser import EVIDENCE, Recogniser, evidence

JUDGE_HIDDEN = 64
# Added outside training to the logit of passing a frame untouched, which spares an owner who sounds unusual.
BOLDNESS = 1.5
TRAINING_POOL_STRIDE = 4


class Estimate(NamedTuple):
    mask: Tensor  # [batch, frames, BINS], complex
    verdicts: Tensor  # [batch, frames, 2]: the logits that the owner speaks, and that one voice is all that sounds
    kept: Tensor  # [batch, frames]: the gain of the whole frame that is part of the mask
    pitch_logits: Tensor | None  # [batch, frames, 2, PITCHES]: the owner's and the other voice's


class Enrollment(NamedTuple):
    log_power: Tensor  # [batch, frames, BINS]
    features: Tensor  # [batch, pooled frames, BINS, FEATURES]
    weights: Tensor  # [batch, pooled frames, 1], small in pauses
    voice_print: Tensor  # [batch, PRINT]

    def pooled(self, mlp: Mlp, frames: Tensor) -> Tensor:
        # The last layer is linear, so it can follow the average.
        hidden = nn.functional.silu(mlp.expand(frames))
        return mlp.project((self.weights.mT @ hidden.flatten(2)).view(-1, *hidden.shape[2:]))


class Observation(NamedTuple):
    level: Tensor  # [mixtures, frames, 1]
    log_power: Tensor  # [mixtures, frames, BINS]
    features: Tensor  # [frames, mixtures, BINS, FEATURES]
    evidence: Tensor  # [frames, batch, EVIDENCE]


class Judge(nn.Module):
    """Mutes frames without the owner, and passes those with one voice alone untouched.

    A mask alone learns neither well: both need long memory, and their gradients drown those of separating.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.state_norm = nn.LayerNorm(width)
        self.state = nn.Linear(width, JUDGE_HIDDEN)
        self.evidence = Mlp(EVIDENCE, JUDGE_HIDDEN, JUDGE_HIDDEN)
        self.norm = nn.LayerNorm(JUDGE_HIDDEN)
        self.lstm = nn.LSTM(JUDGE_HIDDEN, JUDGE_HIDDEN)
        self.logits = zeroed(nn.Linear(JUDGE_HIDDEN, 4))
        self.logits.bias.data[2:] = torch.tensor([0.7, -0.7])

    def forward(self, x: Tensor, evidence: Tensor, mask: tuple[Tensor, Tensor]) -> tuple[Tensor, ...]:
        """From states [frames, batch, bands, width]: the final mask's two parts, the verdicts and the frame's gain."""
        heard = self.state(self.state_norm(x.mean(dim=-2))) + self.evidence(evidence)
        verdicts, leanings = (4 * self.logits(along_frames(self.lstm, self.norm(heard))).float()).chunk(2, dim=-1)
        boldness = 0 if self.training else BOLDNESS * torch.arange(2, device=x.device)
        kept, untouched = (verdicts + leanings + boldness).sigmoid().chunk(2, dim=-1)
        scale = kept * (1 - untouched)
        return torch.addcmul(kept * untouched, scale, mask[0]), scale * mask[1], verdicts, kept.squeeze(-1)


class Separator(nn.Module):
    chunk: int

    def __init__(self, width: int) -> None:
        super().__init__()
        self.recogniser = Recogniser().requires_grad_(False)
        self.judge = Judge(width)

    def enroll(self, enrollment: Tensor) -> Any:
        """Pools spectra [batch, frames, BINS] of levelled speech into a speaker."""
        raise NotImplementedError

    def forward(self, mixture: Tensor, speaker: Any, lookahead: bool, feedback_passes: int = 0) -> Estimate:
        """Masks spectra [mixtures, frames, BINS] once for each of the speakers that follow one another per mixture.

        A model with feedback first makes `feedback_passes` gradient-free passes, each of which settles one more frame.
        """
        raise NotImplementedError

    def study(self, enrollment: Tensor) -> Enrollment:
        stride = TRAINING_POOL_STRIDE if self.training else 1
        with torch.autocast(enrollment.device.type, enabled=False):
            level = spectra.running_power(enrollment)
            log_power = spectra.log_power(enrollment, level)
            frame_power = spectra.power(enrollment[:, ::stride]).mean(dim=-1, keepdim=True)
            weights = frame_power / (frame_power + 0.03 * spectra.SPEECH_POWER) + 1e-6
        voice_print = self.recogniser.enroll(log_power)
        features = spectra.bin_features(enrollment, level, stride)
        return Enrollment(log_power, features, weights / weights.sum(dim=1, keepdim=True), voice_print)

    def observe(self, mixture: Tensor, voice_print: Tensor) -> Observation:
        with torch.autocast(mixture.device.type, enabled=False):
            level = spectra.running_power(mixture)
        log_power = spectra.log_power(mixture, level)
        features = spectra.bin_features(mixture, level).transpose(0, 1)
        compared = evidence(self.recogniser(log_power), voice_print, self.training)
        return Observation(level, log_power, features, compared)

    @staticmethod
    def estimate(judged: tuple[Tensor, ...], pitch_logits: Tensor | None = None) -> Estimate:
        real, imaginary, verdicts, kept = (each.transpose(0, 1) for each in judged)
        pitch_logits = None if pitch_logits is None else pitch_logits.transpose(0, 1)
        return Estimate(torch.complex(real, imaginary), verdicts, kept, pitch_logits)


def per_voice(per_mixture: Tensor, batch: int, dim: int = 1) -> Tensor:
    """Repeats what belongs to a mixture for each of its speakers."""
    return repeated(per_mixture, batch // per_mixture.shape[dim], dim)
