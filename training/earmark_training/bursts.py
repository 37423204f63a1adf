"""Breath on the microphone, bumps and clatter in the pauses. Without them, any sudden close sound passes as a word."""

import numpy as np

from .acoustics import PACE_UNIT, RESPONSE_HZ, ROOM_SAMPLES, Microphone, gain
from .corpus import Audio, Recording
from .tracks import WHITE_NOISE, Sound, Track, Turn, cut
from .units import RATE

SECONDS_PER_TRY = 0.8
# The owner's own plosives and breath must pass, so no burst comes this close to speech.
CLEARANCE_SECONDS = 0.12


def sounds_during(speech: Sound, turn: Turn) -> bool:
    places = (np.linspace(0, 1, len(track.cut.edges)) for track in speech)
    return any(
        track.cut.edges[(turn[0] <= place) & (place <= turn[1])].any()
        for track, place in zip(speech, places, strict=True)
    )


def rumble_response(rng: np.random.Generator) -> Audio:
    """Makes wind or a thump of white noise, with more or less of a rush above it."""
    corner_hz, order = rng.uniform(40, 250), rng.uniform(1.5, 3)
    rush = gain(-rng.uniform(20, 60)) * Microphone.draw(rng, 5, 0).response()
    rumble = (RESPONSE_HZ / 60).clip(max=1) * (1 + (RESPONSE_HZ / corner_hz) ** 2) ** (-order / 2)
    return (rumble + rush).astype(np.float32)


def ringing(rng: np.random.Generator) -> Audio:
    """A response that lets a burst swell and die away."""
    envelope = np.exp(-np.arange(ROOM_SAMPLES) / (RATE * rng.uniform(0.005, 0.08)))
    return (envelope * rng.standard_normal(ROOM_SAMPLES)).astype(np.float32)


def bursts(rng: np.random.Generator, noises: list[Recording], samples: int, speech: Sound) -> Sound:
    """A few, from far below to a little above unit level, where `speech` is silent."""
    second, sound = RATE / samples, []
    for _ in range(round(samples / RATE / SECONDS_PER_TRY)):
        length = min(0.5, second * 0.04 * 12 ** rng.random())
        start, clearance = rng.uniform(0, 1 - length), CLEARANCE_SECONDS * second
        if sounds_during(speech, (start - clearance, start + length + clearance)):
            continue
        source, response, loudest_db = WHITE_NOISE, rumble_response(rng), 6
        if rng.random() < 0.35:
            # These can be like a consonant, so they are fainter.
            response, loudest_db = Microphone.draw(rng, 5, 0).response(), -8
            if noises and rng.random() < 0.5:
                source = noises[rng.integers(len(noises))]
        level = gain(rng.uniform(-24, loudest_db)) * length**0.5
        dry = cut(rng, source, samples, PACE_UNIT, [(start, start + length)])
        sound.append(Track(dry, response, ringing(rng), level))
    return sound
