"""A quick score on fixed scenes of held-out voices, to follow a run."""

from itertools import islice

import numpy as np
import torch
from torch import Tensor

from . import spectra
from .corpus import Corpus, Voice
from .losses import energy, error_db
from .rendering import Tape
from .scenes import batches
from .separator import Separator
from .units import HOP

SCENES, BATCH, FRAMES = 64, 8, 256


def si_sdr(estimate: Tensor, target: Tensor) -> Tensor:
    fitted = target * ((estimate * target).sum(dim=-1) / energy(target)).unsqueeze(-1)
    return -error_db(energy(estimate - fitted), energy(fitted), 40).clamp(max=30)


@torch.no_grad()
def extract(model: Separator, mixture: Tensor, enrollments: Tensor, lookahead: bool) -> Tensor:
    spectrum = spectra.analyse(mixture)
    mask = model(spectrum, model.enroll(spectra.analyse(enrollments.flatten(0, 1))), lookahead).mask
    return spectra.synthesise(mask * spectrum.repeat_interleave(2, dim=0))


def validate(model: Separator, voices: list[Voice], device: torch.device) -> dict[str, float]:
    """Mean decibels without feedback: two voices at once in both modes, and one voice as owner and as stranger.

    The last two also give the percentage of cases that failed.
    """
    model.eval()
    corpus = Corpus(voices, [], [], [])
    scenes = batches(corpus, Tape(corpus, device), FRAMES * HOP, BATCH, [0], easy=True)
    scores: dict[str, list[float]] = {"studio": [], "live": [], "alone": [], "absent": []}
    for mixture, targets, enrollments in islice(scenes, SCENES // BATCH):
        spoken = targets.flatten(0, 1)[:, :-HOP]
        before = si_sdr(mixture.repeat_interleave(2, dim=0)[:, :-HOP], spoken)
        for mode in ("studio", "live"):
            scores[mode] += (si_sdr(extract(model, mixture, enrollments, mode == "studio"), spoken) - before).tolist()
        solo = extract(model, targets[:, 0], enrollments, True)
        scores["alone"] += si_sdr(solo[::2], spoken[::2]).tolist()
        scores["absent"] += (-error_db(energy(solo[1::2]), energy(spoken[::2]), 60)).tolist()
    model.train()
    failed = {f"{name}_failed": 100 * np.less(scores[name], least) for name, least in (("alone", 15), ("absent", 10))}
    return {name: round(float(np.mean(values)), 2) for name, values in (scores | failed).items()}
