"""What it costs when the enrollment or the stream is not the laboratory's."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from ..acoustics import Microphone, at_level, gain
from ..corpus import Audio, Corpus
from ..units import RATE, SPEECH_RMS
from .cases import SAMPLES, cases, coloured_noise, in_room, through, whole
from .command import Earmark
from .measures import change_db, si_sdr

LONG_STREAM_SAMPLES = 600 * RATE
LONG_ENROLLMENT_SAMPLES = 60 * RATE
ONSET_SAMPLES = int(0.3 * RATE)
Table = dict[str, dict[str, float]]


def with_pauses(rng: np.random.Generator, speech: Audio, samples: int) -> Audio:
    """Spreads the speech over `samples` in phrases of a few seconds, above a quiet room's noise."""
    phrases = np.array_split(speech[:samples], -(-samples // (4 * RATE)))
    spread = np.concatenate([np.pad(each, (0, -(-samples // len(phrases)) - len(each))) for each in phrases])
    return spread + at_level(coloured_noise(rng, len(spread)), SPEECH_RMS * gain(-35))


def conditions(earmark: Earmark, corpus: Corpus, count: int) -> Table:
    """Mean SI-SDR gain on two voices, with one thing changed at a time."""
    rng, gains, quiet = np.random.default_rng(0), defaultdict(list), np.float32(gain(-30))
    for case in cases(corpus, "two voices", count):
        mixture, clip = case.mixture, case.enrollment
        microphones = {
            "a phone": replace(Microphone.flat(), low_hz=300, high_hz=3400),
            "another microphone": Microphone.draw(rng, 3, 0),
        }
        outputs = {
            "10 s enrollment, Studio": earmark(mixture, clip),
            "Live mode": replace(earmark, mode="live")(mixture, clip),
            "Input 30 dB quieter": earmark(mixture * quiet, clip),
            "Enrolled from 4 s": earmark(mixture, clip[: 4 * RATE]),
            "Enrolled from 60 s": earmark(mixture, with_pauses(rng, case.unheard, LONG_ENROLLMENT_SAMPLES)),
            "Enrolled with pauses": earmark(mixture, with_pauses(rng, clip, len(clip) + 6 * RATE)),
            "Enrolled in a room": earmark(mixture, in_room(rng, clip, corpus.rooms[rng.integers(len(corpus.rooms))])),
            "Enrolled 30 dB quieter": earmark(mixture, clip * quiet),
            "Enrolled from a 64 kbit/s MP3": earmark(mixture, clip, "mp3"),
        } | {
            f"Enrolled on {name}": earmark(mixture, through(clip, each.response()))
            for name, each in microphones.items()
        }
        for name, output in outputs.items():
            gains[name].append(si_sdr(output, case.target) - si_sdr(mixture, case.target))
    return {name: {"SI-SDR gain, dB": float(np.mean(each))} for name, each in gains.items()}


def long_streams(earmark: Earmark, corpus: Corpus, count: int) -> Table:
    """A case, and the owner's first 300 ms alone, after ten minutes of something else."""
    rng, results = np.random.default_rng(0), defaultdict(list)
    for case in cases(corpus, "two voices", count):
        other = at_level(np.resize(whole(case.other.recordings[0]), LONG_STREAM_SAMPLES), SPEECH_RMS)
        hush = at_level(np.resize(coloured_noise(rng, SAMPLES), LONG_STREAM_SAMPLES), gain(-75))
        onset = case.target[np.argmax(np.abs(case.target) > SPEECH_RMS) :][:ONSET_SAMPLES]
        for name, before in {
            "A fresh start": other[:0],
            "After another voice": other,
            "After near silence": hush,
        }.items():
            output = earmark(np.concatenate([before, case.mixture]), case.enrollment)[-SAMPLES:]
            first_words = earmark(np.concatenate([before, onset]), case.enrollment)[-ONSET_SAMPLES:]
            results[name].append(
                [si_sdr(output, case.target) - si_sdr(case.mixture, case.target), -change_db(first_words, onset)]
            )
    columns = ("SI-SDR gain, dB", "Lost of the first 300 ms, dB")
    return {name: dict(zip(columns, np.mean(each, axis=0).tolist(), strict=True)) for name, each in results.items()}
