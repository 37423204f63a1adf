"""What happens to a voice on its way to a recording: pace, pitch, room and microphone."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from .corpus import Audio, Recording
from .units import HOP, RATE, WINDOW

# Speeds are multiples of 1/PACE_UNIT, which keeps every transform a fast size.
PACE_UNIT = 32
ROOM_SAMPLES = RATE // 2
EQ_KNOTS_HZ = np.array([0, 100, 220, 450, 900, 1600, 2700, 4200, 6000, 8000])


def rms(audio: Audio) -> float:
    return float(np.sqrt(np.mean(np.square(audio)) + 1e-20))


def gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def at_level(audio: Audio, level: float) -> Audio:
    return audio * np.float32(level / max(rms(audio), 1e-6))


def padded_length(samples: int) -> int:
    """A transform size with space for a room's tail."""
    return -(-(samples + ROOM_SAMPLES) // 8192) * 8192


@cache
def frequencies(size: int) -> Audio:
    return fft.rfftfreq(size, 1 / RATE).astype(np.float32)


@dataclass(frozen=True)
class Microphone:
    knots_db: NDArray[np.float64]
    low_hz: float = 0
    high_hz: float = RATE

    @staticmethod
    def flat() -> "Microphone":
        return Microphone(np.zeros(len(EQ_KNOTS_HZ)))

    @staticmethod
    def draw(rng: np.random.Generator, spread_db: float, narrow_chance: float) -> "Microphone":
        knots = rng.normal(0, spread_db, len(EQ_KNOTS_HZ))
        knots += rng.normal(0, spread_db) * np.linspace(-1, 1, len(knots))
        if rng.random() < narrow_chance:
            return Microphone(knots, rng.uniform(0, 400), rng.choice([3400, 3400, 3900, 5500, 7000, 7500]))
        return Microphone(knots)

    def response(self, size: int) -> Audio:
        coarse = frequencies(1024)
        decibels = np.interp(coarse, EQ_KNOTS_HZ, self.knots_db)
        decibels -= np.clip((coarse - self.high_hz) / 4, 0, 80) + np.clip((self.low_hz - coarse) / 6, 0, 80)
        return np.repeat((10 ** (decibels / 20)).astype(np.float32), size // 1024)[: size // 2 + 1]


def room_response(rng: np.random.Generator, room: Recording, distant: bool) -> Audio:
    """One position in a measured room: a fresh tail, and less direct sound when `distant`."""
    response = room.read(0, min(room.length, ROOM_SAMPLES))
    tail = response[int(np.abs(response).argmax()) + 40 :]
    tail[:] = np.roll(tail, rng.integers(24)) * rng.choice([-1, 1])
    tail *= gain(rng.uniform(3, 12) if distant else rng.uniform(-4, 3))
    return response


def record(dry: Audio, samples: int, pace: int, microphone: Microphone, room: Audio | None) -> Audio:
    """Plays `dry` at `pace / PACE_UNIT` times its speed through a room into a microphone."""
    size = padded_length(samples)
    spectrum = fft.rfft(dry, size * pace // PACE_UNIT)[: size // 2 + 1]
    spectrum *= microphone.response(size)[: len(spectrum)]
    if room is not None:
        spectrum *= fft.rfft(room, size)[: len(spectrum)]
    return fft.irfft(spectrum, size)[:samples]


def excited(rng: np.random.Generator, speech: Audio, samples: int, pace: int) -> Audio:
    """Raises the pitch by `pace / PACE_UNIT` with the formants kept, and brightens, as shouting does."""
    raised = record(speech, samples + 2 * WINDOW, pace, Microphone.flat(), None)
    window = np.sin(np.pi * np.arange(WINDOW, dtype=np.float32) / WINDOW)
    spectra = fft.rfft(np.lib.stride_tricks.sliding_window_view(raised, WINDOW)[::HOP] * window)
    cepstra = fft.irfft(np.log(np.abs(spectra) + 1e-3 * np.abs(spectra).mean() + 1e-9))
    cepstra[:, 24:-23] = 0
    envelopes = fft.rfft(cepstra).real
    bins = np.arange(HOP + 1)
    formant_shift = rng.uniform(1, 1.07)
    restored = envelopes[:, np.minimum(np.round(bins * pace / PACE_UNIT / formant_shift).astype(int), HOP)]
    brightening = (rng.uniform(0, 1.3) * np.minimum(bins / 40, 1)).astype(np.float32)
    frames = fft.irfft(spectra * np.exp(np.clip(restored - envelopes, -3, 3) + brightening)) * window
    return (frames[1:, :HOP] + frames[:-1, HOP:]).ravel()[:samples]


def coloured_noise(rng: np.random.Generator, samples: int) -> Audio:
    """A preamplifier's hiss or a fan's rumble."""
    size = padded_length(samples)
    white = rng.standard_normal(2 * (size // 2 + 1), np.float32).view(np.complex64)
    return fft.irfft(white * (frequencies(size) + 40) ** np.float32(-rng.uniform(0, 1.1)))[:samples]
