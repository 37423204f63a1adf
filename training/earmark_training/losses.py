"""What a good estimate is. The terms are in decibels or scaled to match them."""

import torch
from torch import Tensor
from torch.nn import functional

from . import spectra
from .ar_bsnet import ArBsNet, Guide
from .intelligibility import intelligibility
from .separator import Estimate, Separator
from .units import HOP

SNR_CEILING_DB, PAUSE_CEILING_DB, SPECTRAL_CEILING_DB = 38, 38, 22
# A solo voice's gradient points one way in every bin and would drown the mixtures', so good results count less.
SNR_KNEE_DB, WEIGHT_ABOVE_KNEE = 18, 0.35
PAUSE_WEIGHT, SPECTRAL_WEIGHT, ESTOI_WEIGHT, PITCH_WEIGHT = 0.03, 0.1, 10, 0.7
# These three train the judge. The ratio of the first two sets how sure it must be before it mutes.
GATE_WEIGHT, MUTED_WEIGHT, VERDICT_WEIGHT = 0.12, 0.06, 1.0
# A voice counts as alone when all else has less than this share of its mean power.
ALONE_BELOW = 1e-3


def error_db(error: Tensor, reference: Tensor, ceiling_db: float) -> Tensor:
    """The ratio of two energies, flattening out once it is `ceiling_db` down."""
    return 10 * torch.log10(error / (reference + 1e-12) + 10 ** (-ceiling_db / 10))


def energy(audio: Tensor) -> Tensor:
    return audio.square().sum(dim=-1)


def rivals(rows: Tensor) -> Tensor:
    """Swaps rows 2n and 2n + 1, which share a mixture."""
    return rows.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)


def pitch_loss(guide: Guide, logits: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy against the clean voices' own salience."""
    frame_power = spectra.power(target).mean(dim=-1)
    labels = guide.pitch_distribution(spectra.spectral_shape(spectra.log_power(target, frame_power[..., None] + 1e-12)))
    weights = (frame_power / (frame_power.mean(dim=-1, keepdim=True) + 1e-12)).sqrt() * labels.amax(dim=-1).sqrt()
    has_rival = (frame_power != rivals(frame_power)).any(dim=-1, keepdim=True)
    weights = torch.stack([weights, has_rival * rivals(weights)], dim=2)
    labels = torch.stack([labels, rivals(labels)], dim=2)
    return -(weights * (labels * logits.log_softmax(dim=-1)).sum(dim=-1)).sum() / (weights.sum() + 1e-6)


def training_loss(model: Separator, estimate: Estimate, mixture: Tensor, target_audio: Tensor) -> dict[str, Tensor]:
    """`mixture` is spectra and `target_audio` samples, both with one row per enrolled voice."""
    scale = spectra.power(mixture).mean(dim=(1, 2)).add(1e-20).rsqrt()
    mixture, target_audio = mixture * scale[:, None, None], target_audio * scale[:, None]
    target, output = spectra.analyse(target_audio), estimate.mask * mixture
    target_power, output_power = spectra.power(target), spectra.power(output)
    present = energy(target_audio) > 0

    spoken = target_audio[:, :-HOP]
    energies = energy(spectra.synthesise(output) - spoken), energy(spoken)
    snr = torch.lerp(error_db(*energies, SNR_KNEE_DB), error_db(*energies, SNR_CEILING_DB), WEIGHT_ABOVE_KNEE)

    # Square-root magnitudes make the quiet upper bands count.
    target_root, output_root = (target_power + 1e-8).sqrt().sqrt(), (output_power + 1e-8).sqrt().sqrt()
    spectral = error_db(
        energy((output_root - target_root).flatten(1)), energy(target_root.flatten(1)), SPECTRAL_CEILING_DB
    )

    # A whole-clip SNR hardly sees a quiet voice in the owner's pauses, so those are scored by themselves.
    frame_power = target_power.sum(dim=-1)
    relative = frame_power / (frame_power.mean(dim=-1, keepdim=True) + 1e-12)
    pause = functional.max_pool1d(relative, 9, 1, 4) < 1e-5
    heard = spectra.power(mixture).sum(dim=-1)

    def leak(let_through: Tensor) -> Tensor:
        attenuation = error_db((let_through * pause).sum(dim=-1), (heard * pause).sum(dim=-1) + 1e-2, PAUSE_CEILING_DB)
        return (pause.float().mean(dim=-1).sqrt() * attenuation).mean()

    muted = error_db(((1 - estimate.kept).square() * frame_power).sum(dim=-1), frame_power.sum(dim=-1), SNR_CEILING_DB)

    speaking = functional.max_pool1d(relative, 5, 1, 2) > 1e-2
    rest = functional.max_pool1d(spectra.power(mixture - target).sum(dim=-1), 5, 1, 2)
    alone = rest < ALONE_BELOW * frame_power.mean(dim=-1, keepdim=True)
    # A stranger can be alone too. Otherwise the judge learns that an owner who sounds unusual has company.
    verdicts = functional.binary_cross_entropy_with_logits(
        estimate.verdicts,
        torch.stack([speaking, alone.where(~pause, rivals(alone))], dim=-1).float(),
        torch.stack([speaking | pause, ~(pause & rivals(pause))], dim=-1).float(),
    )
    losses = {
        "snr": (snr * present).mean(),
        "spectral": SPECTRAL_WEIGHT * (spectral * present).mean(),
        "estoi": -ESTOI_WEIGHT * intelligibility(output_power, target_power).mean(),
        "pause": PAUSE_WEIGHT * leak(output_power.sum(dim=-1)),
        "gate": GATE_WEIGHT * leak(estimate.kept.square() * heard),
        "muted": MUTED_WEIGHT * (muted * present).mean(),
        "verdicts": VERDICT_WEIGHT * verdicts,
    }
    if isinstance(model, ArBsNet) and estimate.pitch_logits is not None:
        losses["pitch"] = PITCH_WEIGHT * pitch_loss(model.guide, estimate.pitch_logits, target)
    return losses
