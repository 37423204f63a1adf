"""Who speaks when in a meeting, from its RTTM file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .units import RATE

# Turn boundaries are loose, so speech this close to another person's turn is not counted as solo.
MARGIN_SECONDS = 0.25


@dataclass(frozen=True)
class Participant:
    name: str
    channel: int  # from zero
    solo: NDArray[np.bool_]  # per sample: this person speaks and nobody else does

    def stretches(self, least_seconds: float) -> list[tuple[int, int]]:
        """The start and end of each solo stretch that is long enough."""
        edges = np.flatnonzero(np.diff(self.solo, prepend=False, append=False)).reshape(-1, 2)
        return [(int(start), int(end)) for start, end in edges if end - start >= least_seconds * RATE]


def participants(rttm: Path, samples: int) -> list[Participant]:
    rows = [line.split() for line in rttm.read_text(encoding="utf-8-sig").splitlines()]
    turns = [(row[7], max(int(row[2]) - 1, 0), float(row[3]), float(row[4])) for row in rows if row[:1] == ["SPEAKER"]]

    def during(start: float, duration: float, margin: float) -> slice:
        return slice(max(int((start - margin) * RATE), 0), int((start + duration + margin) * RATE))

    people = []
    for name, channel in {name: channel for name, channel, *_ in turns}.items():
        solo = np.zeros(samples, bool)
        for speaker, _, start, duration in sorted(turns, key=lambda turn: turn[0] != name):
            solo[during(start, duration, 0 if speaker == name else MARGIN_SECONDS)] = speaker == name
        people.append(Participant(name, channel, solo))
    return people
