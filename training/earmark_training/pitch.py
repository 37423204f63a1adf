"""Harmonic combs: pitch evidence without a pitch tracker."""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import stft

from .units import HOP, LOW_BINS, RATE, WINDOW

PITCHES_HZ = np.geomspace(65, 420, 128)


def harmonic_combs() -> NDArray[np.float32]:
    """One unit-length comb per pitch over the low bins, blind to a smooth spectrum."""
    bins = np.arange(LOW_BINS)
    period = PITCHES_HZ[:, None] * WINDOW / RATE
    # High harmonics stray further from the nearest candidate, so their teeth are wider.
    width = np.hypot(0.6, 0.006 * bins)
    offset = (bins + period / 2) % period - period / 2
    teeth = sum(np.exp(-0.5 * ((offset + n * period) / width) ** 2) for n in (-1, 0, 1))
    combs = (teeth - width * np.sqrt(2 * np.pi) / period) * (bins > period / 2)
    return (combs / np.linalg.norm(combs, axis=1, keepdims=True)).astype(np.float32)


def typical_pitch_hz(speech: NDArray[np.float32]) -> float:
    """The median pitch of the most clearly voiced frames."""
    spectrum = stft(speech, window="cosine", nperseg=WINDOW, noverlap=WINDOW - HOP)[2]
    salience = harmonic_combs() @ np.sqrt(np.abs(spectrum[:LOW_BINS]))
    clarity = salience.max(axis=0)
    return float(np.median(PITCHES_HZ[salience.argmax(axis=0)[clarity >= np.quantile(clarity, 0.7)]]))
