"""Fixed mixtures of held-out voices."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from ..acoustics import PACE_UNIT, Microphone, at_level, gain, hiss_response, record, room_response
from ..corpus import Audio, Corpus, Recording, Voice
from ..units import RATE, SPEECH_RMS

SAMPLES = 6 * RATE
ENROLLMENT_SAMPLES = 10 * RATE
SCENES = ("two voices", "turns in a room", "noise")


@dataclass(frozen=True)
class Case:
    mixture: Audio
    target: Audio
    enrollment: Audio
    unheard: Audio  # all of the owner's speech that is not in the mixture
    other: Voice


def whole(recording: Recording) -> Audio:
    return recording.read(0, recording.length)


def through(audio: Audio, response: Audio, room: Audio | None = None) -> Audio:
    rooms = None if room is None else torch.from_numpy(room)
    return record(torch.from_numpy(audio), len(audio), PACE_UNIT, torch.from_numpy(response), rooms).numpy()


def in_room(rng: np.random.Generator, audio: Audio, room: Recording) -> Audio:
    return through(audio, Microphone.flat().response(), room_response(rng, room, distant=False))


def coloured_noise(rng: np.random.Generator, samples: int) -> Audio:
    return through(rng.standard_normal(samples, np.float32), hiss_response(rng))


def cases(corpus: Corpus, scene: str, count: int) -> Iterator[Case]:
    rng = np.random.default_rng([2027, SCENES.index(scene)])
    for _ in range(count):
        owner, other = (corpus.voices[n] for n in rng.permutation(len(corpus.voices))[:2])
        spoken, *unspoken = (owner.recordings[n] for n in rng.permutation(len(owner.recordings)))
        target, rest = spoken.excerpt(rng, SAMPLES), other.recordings[0].excerpt(rng, SAMPLES)
        below_db = rng.uniform(-5, 5)
        if scene == "turns in a room":
            room, turn = (
                corpus.rooms[rng.integers(len(corpus.rooms))],
                np.clip(np.linspace(70, -50, SAMPLES, dtype=np.float32), 0, 1),
            )
            turn = turn[:: rng.choice([-1, 1])]
            target, rest = in_room(rng, target * turn, room), in_room(rng, rest * turn[::-1], room)
        elif scene == "noise":
            rest, below_db = corpus.noises[rng.integers(len(corpus.noises))].excerpt(rng, SAMPLES), below_db + 5
        target, unheard = (
            at_level(target, SPEECH_RMS),
            np.concatenate([at_level(whole(each), SPEECH_RMS) for each in unspoken]),
        )
        yield Case(
            target + at_level(rest, SPEECH_RMS * gain(-below_db)), target, unheard[:ENROLLMENT_SAMPLES], unheard, other
        )
