"""Faint voices in a long stream: another's, which should go, and the owner's, which should stay."""

from collections import defaultdict

import numpy as np

from ..acoustics import at_level, gain
from ..corpus import Corpus
from ..units import RATE, SPEECH_RMS
from .cases import cases, in_room, whole
from .command import Earmark
from .measures import change_db
from .robustness import Table

TURN_SAMPLES, PAUSE_SAMPLES = 20 * RATE, 2 * RATE
BELOW_DB, NOISE_BELOW_DB = (15, 30), (45, 60)


def faint_voices(earmark: Earmark, corpus: Corpus, count: int) -> Table:
    """What a faint voice loses after the owner has spoken at full level."""
    rng, losses = np.random.default_rng(0), defaultdict(list)
    for case in cases(corpus, "two voices", count):
        room, noise = corpus.rooms[rng.integers(len(corpus.rooms))], corpus.noises[rng.integers(len(corpus.noises))]
        level, noise_level = (SPEECH_RMS * gain(-rng.uniform(*span)) for span in (BELOW_DB, NOISE_BELOW_DB))
        bleed = in_room(rng, np.resize(whole(case.other.recordings[0]), TURN_SAMPLES), room)
        for name, pause, faint in (
            ("Another's turn of 20 s, as bleed", 0, bleed),
            ("The owner, turned down", PAUSE_SAMPLES, case.target),
            ("The owner, across the room", PAUSE_SAMPLES, in_room(rng, case.target, room)),
        ):
            stream = np.concatenate([np.pad(case.target, (0, pause)), at_level(faint, level)])
            stream += at_level(noise.excerpt(rng, len(stream)), noise_level)
            # The owner's last word fades out in the first frames.
            scored = slice(RATE // 4 - len(faint), None)
            losses[name].append(-change_db(earmark(stream, case.enrollment)[scored], stream[scored]))
    return {
        name: {
            "Median loss, dB": float(np.median(each)),
            "Over 3 dB, %": 100 * float(np.mean(np.greater(each, 3))),
            "Over 15 dB, %": 100 * float(np.mean(np.greater(each, 15))),
        }
        for name, each in losses.items()
    }
