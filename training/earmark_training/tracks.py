"""Sounds as plans, which take little time to draw and little space to send."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .acoustics import PACE_UNIT
from .corpus import Audio, Recording
from .units import HOP

# Speech is cut into turns at multiples of this, and fades over one.
BLOCK = HOP
WHITE_NOISE = Recording("", 2**20, pitch_hz=0)
# When a talker speaks, as fractions of the sound.
Turn = tuple[float, float]
WHOLE = (0, 1)


class Cut(NamedTuple):
    """An excerpt of a recording, spread over turns."""

    path: str
    pace: int
    positions: NDArray[np.int64]  # [blocks]: each one's first sample in the file
    edges: NDArray[np.bool_]  # [blocks + 1]: where it sounds


@dataclass(frozen=True)
class Track:
    cut: Cut
    response: Audio
    room: Audio | None = None
    level: float = 1  # the root mean square in the end
    excitement: tuple[float, float] | None = None  # the formants' drop and the brightening


# The sum of its tracks.
Sound = list[Track]


def cut(rng: np.random.Generator, recording: Recording, samples: int, pace: int, turns: list[Turn]) -> Cut:
    """Enough to last `samples` at this pace. A recording that is too short repeats."""
    blocks = -(-samples * pace // (PACE_UNIT * BLOCK))
    sounding = np.zeros(blocks, bool)
    for start, stop in turns:
        sounding[max(0, int(start * blocks)) : max(0, int(stop * blocks))] = True
    taken = sounding.cumsum()
    offset = rng.integers(max(1, recording.length - taken[-1] * BLOCK))
    positions = recording.start + (offset + (taken - 1) * BLOCK) % max(1, recording.length - BLOCK + 1)
    edges = np.append(sounding, sounding[-1])
    edges[1:] &= sounding
    return Cut(recording.path, pace, positions, edges)


def scaled(sound: Sound, factor: float) -> Sound:
    return [replace(track, level=track.level * factor) for track in sound]


def levelled(sound: Sound, level: float) -> Sound:
    """Tracks are unrelated, so their powers add."""
    return scaled(sound, level / max(sum(track.level**2 for track in sound) ** 0.5, 1e-6))
