"""Real meetings: each headset with its bleed, and all talkers through one microphone."""

from pathlib import Path

import numpy as np
import soundfile
import soxr

from ..acoustics import at_level, gain
from ..corpus import Corpus
from ..turns import participants
from ..units import RATE, SPEECH_RMS
from .cases import in_room
from .command import Earmark
from .measures import change_db
from .robustness import Table

ENROLLMENT_SAMPLES = 4 * RATE


def meetings(earmark: Earmark, corpus: Corpus, folder: Path) -> Table:
    """The change in level during solo turns, leaving out the 4 s that were enrolled."""
    rng, table = np.random.default_rng(0), {}
    for rttm in sorted(folder.glob("*.rttm")):
        channels, rate = soundfile.read(rttm.with_suffix(".flac"), dtype="float32")
        headsets = soxr.resample(channels, rate, RATE).T
        people = participants(rttm, headsets.shape[1])
        room, noise = corpus.rooms[rng.integers(len(corpus.rooms))], corpus.noises[rng.integers(len(corpus.noises))]
        table_microphone = at_level(noise.excerpt(rng, headsets.shape[1]), SPEECH_RMS * gain(-25))
        for person in people:
            heard = in_room(rng, headsets[person.channel], room)
            table_microphone += heard * (SPEECH_RMS / heard[person.solo].std())
        for person in people:
            own = np.flatnonzero(person.solo)
            enrolled, scored = own[:ENROLLMENT_SAMPLES], own[ENROLLMENT_SAMPLES:]
            others = np.any([each.solo for each in people if each is not person], axis=0)
            for name, audio in (("Headset", headsets[person.channel]), ("One microphone", table_microphone)):
                output = earmark(audio, audio[enrolled])
                table[f"{name}, {person.name}"] = {
                    "Own turns lose, dB": -change_db(output[scored], audio[scored]),
                    "Others' turns lose, dB": -change_db(output[others], audio[others]),
                }
    return dict(sorted(table.items()))
