"""What happens to a voice on its way to a recording: pace, pitch, room and microphone."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, fft
from torch.nn import functional

from . import spectra
from .corpus import Audio, Recording
from .units import BINS, HOP, RATE, WINDOW

# Speeds are multiples of 1/PACE_UNIT, which keeps every transform a fast size.
PACE_UNIT = 32
ROOM_SAMPLES = RATE // 2
EQ_KNOTS_HZ = np.array([0, 100, 220, 450, 900, 1600, 2700, 4200, 6000, 8000])
RESPONSE_SIZE = 1024
RESPONSE_HZ = np.fft.rfftfreq(RESPONSE_SIZE, 1 / RATE).astype(np.float32)
ENVELOPE_QUEFRENCIES = 24


def rms(audio: Audio) -> float:
    return float(np.sqrt(np.mean(np.square(audio)) + 1e-20))


def gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def at_level(audio: Audio, level: float) -> Audio:
    return audio * np.float32(level / max(rms(audio), 1e-6))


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

    def response(self) -> Audio:
        """The gains at RESPONSE_HZ."""
        decibels = np.interp(RESPONSE_HZ, EQ_KNOTS_HZ, self.knots_db)
        decibels -= np.clip((RESPONSE_HZ - self.high_hz) / 4, 0, 80) + np.clip((self.low_hz - RESPONSE_HZ) / 6, 0, 80)
        return (10 ** (decibels / 20)).astype(np.float32)


def hiss_response(rng: np.random.Generator) -> Audio:
    """Makes a preamplifier's hiss or a fan's rumble of white noise."""
    return np.power(RESPONSE_HZ / 40 + 1, -rng.uniform(0, 1.1), dtype=np.float32)


def room_response(rng: np.random.Generator, room: Recording, distant: bool) -> Audio:
    """One position in a measured room: a fresh tail, and less direct sound when `distant`."""
    response = room.read(0, min(room.length, ROOM_SAMPLES))
    tail = response[int(np.abs(response).argmax()) + 40 :]
    tail[:] = np.roll(tail, rng.integers(24)) * rng.choice([-1, 1])
    tail *= gain(rng.uniform(3, 12) if distant else rng.uniform(-4, 3))
    return response


def record(dry: Tensor, samples: int, pace: int, responses: Tensor | None, rooms: Tensor | None) -> Tensor:
    """Plays each row of `dry` at `pace / PACE_UNIT` times its speed through its room into its microphone."""
    # There is space for a room's tail.
    size = -(-(samples + ROOM_SAMPLES) // 8192) * 8192
    spectrum = fft.rfft(dry, size * pace // PACE_UNIT)[..., : size // 2]
    if responses is not None:
        spectrum *= responses.repeat_interleave(size // RESPONSE_SIZE, dim=-1)[..., : spectrum.shape[-1]]
    if rooms is not None:
        spectrum *= fft.rfft(rooms, size)[..., : spectrum.shape[-1]]
    return fft.irfft(spectrum, size)[..., :samples]


def excited(raised: Tensor, formant_drops: Tensor, brightenings: Tensor) -> Tensor:
    """Lowers the formants of sped-up rows again by a factor each, and brightens them, so that they seem to shout."""
    frames = spectra.analyse(functional.pad(raised, (0, HOP)))
    magnitudes = functional.pad(frames.abs(), (0, 1), mode="replicate")
    cepstra = fft.irfft((magnitudes + 1e-3 * magnitudes.mean(dim=(1, 2), keepdim=True) + 1e-9).log(), WINDOW)
    cepstra[..., ENVELOPE_QUEFRENCIES : 1 - ENVELOPE_QUEFRENCIES] = 0
    envelopes = fft.rfft(cepstra).real[..., :BINS]
    bins = torch.arange(BINS, device=raised.device)
    sources = (bins * formant_drops[:, None, None]).round().long().clamp(max=BINS - 1)
    change = (envelopes.gather(2, sources.expand_as(envelopes)) - envelopes).clamp(-3, 3)
    return spectra.synthesise(frames * (change + brightenings[:, None, None] * (bins / 40).clamp(max=1)).exp())
