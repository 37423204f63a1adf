"""Draws training scenes: a mixture, and two enrollments with what each should keep of it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .acoustics import PACE_UNIT, Microphone, gain, hiss_response, room_response
from .bursts import bursts
from .corpus import Corpus, Recording, Voice
from .tracks import BLOCK, WHITE_NOISE, WHOLE, Cut, Sound, Track, Turn, cut, levelled, scaled
from .units import HOP, RATE, SPEECH_RMS

ENROLLMENT_SAMPLES = 320 * HOP
# Paces near PACE_UNIT, with no large prime factor. Each makes a new voice of an old one.
VOICE_PACES = (28, 30, 30, 32, 32, 32, 33, 35, 36)
EXCITED_PACES = (32, 36, 40, 45, 50, 54)
BACKGROUND_PACES = (24, 28, 30, 32, 32, 32, 35, 36, 40, 45)
LONG_SAMPLES = 8 * RATE
# Of short mixtures, and of long ones, where the model can learn to remember how the owner sounded.
SCENE_SHARES = {
    "overlap": (0.36, 0.15),
    "room": (0.22, 0.08),
    "turns": (0.08, 0.33),
    "bleed": (0.08, 0.22),
    "noise": (0.13, 0.06),
    "solo": (0.08, 0.07),
    "shout": (0.05, 0.09),
}
# The voices of this group act emotions, so they shout by themselves.
ACTORS = "crema"
# That the talkers are from one corpus, and that they are twins. Noise hides who it is, and muting the owner is the
# worse mistake, so its stranger is an easy one.
ALIKE_CHANCES = {"solo": (0.9, 0.55), "turns": (0.9, 0.55), "bleed": (0.9, 0.35), "noise": (0, 0)}
ROOM_CHANCES = {"overlap": 0.04, "room": 1, "turns": 0.5, "noise": 0.15}


class Scene(NamedTuple):
    targets: list[Sound]  # two, of which one may be silent
    rest: Sound
    enrollments: list[Sound]
    enrolls_twice: bool  # the second enrollment is the first talker's too


@dataclass(frozen=True)
class Talker:
    voice: Voice
    pace: int
    spoken: Recording
    enrolled: Recording


@dataclass(frozen=True)
class Place:
    """What all talkers of a scene share."""

    room: Recording | None
    distant: bool
    microphone: Microphone


class Mixer:
    """With `easy`, every scene is two dry voices at once, which a new model needs to get started."""

    def __init__(self, corpus: Corpus, samples: int, seed: list[int], easy: bool = False) -> None:
        if (people := len({voice.name for voice in corpus.voices})) < 3:
            raise ValueError(f"training needs at least 3 voices, and found {people}")
        self.corpus, self.samples, self.easy = corpus, samples, easy
        self.rng, self.long = np.random.default_rng(seed), samples > LONG_SAMPLES
        # The power favours voices with more speech without letting them take over.
        self.weights = np.array([voice.seconds for voice in corpus.voices]) ** 0.7
        self.groups = np.unique([voice.group for voice in corpus.voices], return_inverse=True)[1]
        self.names = np.unique([voice.name for voice in corpus.voices], return_inverse=True)[1]
        self.actors = np.array([voice.group == ACTORS for voice in corpus.voices])
        self.log_pitches = np.log2([voice.pitch_hz for voice in corpus.voices])

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def pick(self, recordings: list[Recording]) -> Recording:
        return recordings[self.rng.integers(len(recordings))]

    def talkers(self, kind: str) -> list[Talker]:
        """Three people. Being from one corpus, or twins in pitch and pace, they can only be told apart by timbre."""
        corpus_chance, twin_chance = ALIKE_CHANCES.get(kind, (0.75, 0.15))
        weights, twins = self.weights.copy(), not self.easy and self.chance(twin_chance)
        talkers: list[Talker] = []
        if kind == "shout" and self.chance(0.55):
            weights *= np.where(self.actors, 1, 1e-6)
        for _ in range(3):
            index = self.rng.choice(len(weights), p=weights / weights.sum())
            # One person may be in several meetings.
            weights[self.names == self.names[index]] = 0
            if not talkers:
                if self.chance(corpus_chance):
                    weights *= np.where(self.groups == self.groups[index], 1, 1e-6)
                if twins:
                    weights *= np.where(np.abs(self.log_pitches - self.log_pitches[index]) < 1 / 3, 1, 1e-3)
            voice = self.corpus.voices[index]
            spoken, enrolled = (voice.recordings[n] for n in self.rng.permutation(len(voice.recordings))[:2])
            pace = talkers[0].pace if twins and talkers else int(self.rng.choice(VOICE_PACES))
            talkers.append(Talker(voice, pace, spoken, enrolled))
        return talkers

    def place(self, room_chance: float, spread_db: float, narrow_chance: float) -> Place:
        roomy = self.corpus.rooms and not self.easy and self.chance(room_chance)
        room = self.pick(self.corpus.rooms) if roomy else None
        return Place(room, self.chance(0.25), Microphone.draw(self.rng, spread_db, narrow_chance))

    def heard(self, dry: Cut, place: Place) -> Track:
        room = None if place.room is None else room_response(self.rng, place.room, place.distant)
        return Track(dry, place.microphone.response(), room)

    def speech(self, talker: Talker, place: Place, *turns: Turn, shout: float = 0) -> Sound:
        """The talker at unit level during `turns`."""
        pace, excitement = talker.pace, None
        if not self.easy and self.chance(shout):
            wanted = talker.pace * self.rng.uniform(1.05, 1.45)
            pace = next((each for each in EXCITED_PACES if each >= wanted), EXCITED_PACES[-1])
            excitement = pace / talker.pace / self.rng.uniform(1, 1.07), self.rng.uniform(0, 1.3)
        dry = cut(self.rng, talker.spoken, self.samples, pace, list(turns))
        return [replace(self.heard(dry, place), level=dry.edges.mean() ** 0.5, excitement=excitement)]

    def outbursts(self, talker: Talker, place: Place) -> Sound:
        """One talker whose voice and level change abruptly, which would otherwise always mean another talker."""
        shout = 0.15 if talker.voice.group == ACTORS else 0.8
        calm, heated = self.conversation(overlap_seconds=0)
        if self.chance(0.3):
            calm, heated = heated, calm
        loud = scaled(self.speech(talker, place, *heated, shout=shout), gain(self.rng.uniform(0, 16)))
        return levelled(self.speech(talker, place, *calm, shout=shout / 4) + loud, 1)

    def background(self, samples: int, place: Place) -> Sound:
        """Noise or music at unit level. A corpus has little of either, so some are two at once."""
        recordings = self.corpus.music if self.chance(0.45) else self.corpus.noises
        if not recordings:
            return self.hiss(samples, place)
        sound = []
        for _ in range(1 + self.chance(0.25)):
            dry = cut(self.rng, self.pick(recordings), samples, int(self.rng.choice(BACKGROUND_PACES)), [WHOLE])
            microphone = replace(place.microphone, knots_db=Microphone.draw(self.rng, 4, 0).knots_db)
            sound.append(Track(dry, microphone.response(), level=gain(self.rng.uniform(-12, 0))))
        return levelled(sound, 1)

    def hiss(self, samples: int, place: Place) -> Sound:
        white = cut(self.rng, WHITE_NOISE, samples, PACE_UNIT, [WHOLE])
        return [Track(white, place.microphone.response() * hiss_response(self.rng))]

    def enrollment(self, talker: Talker) -> Sound:
        """Degraded independently of the mixture, so that room and microphone say nothing of who is who."""
        place = self.place(room_chance=0.27, spread_db=max(0, self.rng.uniform(-2, 3)), narrow_chance=0.09)
        dry = cut(self.rng, talker.enrolled, ENROLLMENT_SAMPLES, talker.pace, [WHOLE])
        if self.chance(0.1):
            short = dry.positions[: int(self.rng.uniform(1.5, 4) * RATE / BLOCK)]
            dry = dry._replace(positions=np.resize(short, len(dry.positions)))
        sound = [self.heard(dry, place)]
        if self.chance(0.15):
            sound += scaled(self.background(ENROLLMENT_SAMPLES, place), gain(-self.rng.uniform(12, 35)))
        return levelled(sound, SPEECH_RMS)

    def conversation(self, overlap_seconds: float = 0.35) -> list[list[Turn]]:
        """Two talkers' turns, which alternate quickly with gaps and short overlaps."""
        second = min(RATE / self.samples, 0.25)
        turns: list[Turn] = []
        start = 0.0
        while start < 1 - 0.3 * second:
            turns.append((start, start + self.rng.uniform(0.9, 2.8) * second))
            longest_gap = 2 if self.long and self.chance(0.25) else 0.5
            start = turns[-1][1] + self.rng.uniform(-overlap_seconds, longest_gap) * second
        return [turns[::2], turns[1::2]]

    def turns(self, conversation_chance: float) -> list[list[Turn]]:
        """A conversation or a long handover in either order, or a remark during the second talker's turn."""
        if self.chance(0.1 if self.long else 0.2):
            start = self.rng.uniform(0, 0.5)
            return [[(start, start + self.rng.uniform(0.6, 1.2) * RATE / self.samples)], [WHOLE]]
        if self.chance(conversation_chance):
            turns = self.conversation()
        else:
            handover, overlap = self.rng.uniform(0.3, 0.7), self.rng.uniform(-0.05, 0.25)
            turns = [[(0.0, handover + overlap)], [(handover - overlap, 1.0)]]
        return turns if self.chance(0.5) else turns[::-1]

    def overlapping_turns(self) -> list[list[Turn]]:
        """Often one voice or silence comes first. Otherwise the model learns that a solo stays a solo."""
        if self.easy or self.chance(0.4):
            return [[WHOLE], [WHOLE]]
        lead = self.rng.uniform(0, 0.3) if self.chance(0.35) else 0
        turns = [[(lead, self.rng.uniform(0.8, 2))], [(lead + self.rng.uniform(0, 0.4), self.rng.uniform(0.9, 2))]]
        return turns if self.chance(0.5) else turns[::-1]

    def scene(self) -> Scene:
        rng = self.rng
        shares = [each[self.long] for each in SCENE_SHARES.values()]
        kind = "overlap" if self.easy else rng.choice(list(SCENE_SHARES), p=shares)
        first, second, third = self.talkers(kind)
        place = self.place(ROOM_CHANCES.get(kind, 0.35), spread_db=max(0, rng.uniform(-1.5, 2)), narrow_chance=0.04)
        if first.voice.from_meeting:
            # A real recording is remixed with its own room, microphone and noise.
            place = Place(None, False, Microphone.flat())
        targets: list[Sound] = [[], []]
        rest: Sound = []
        noise_chance, noise_db = 0.8 if kind == "room" else 0.12, (3, 25)
        if kind in ("solo", "shout", "noise"):
            turn = (rng.uniform(-1.5, 0.4), rng.uniform(0.6, 2.5))
            targets[0] = self.outbursts(first, place) if kind == "shout" else self.speech(first, place, turn)
            noise_chance, noise_db = (1, (-3, 12)) if kind == "noise" else (0.1, (10, 30))
        elif kind == "bleed":
            own_turns, other_turns = self.turns(conversation_chance=0.8 if self.long else 0.25)
            targets[0] = self.speech(first, Place(None, False, place.microphone), *own_turns)
            across = self.place(room_chance=0.9, spread_db=3, narrow_chance=0.06)
            below_db = rng.uniform(5, 16) if self.chance(0.45 if self.long else 0.65) else rng.uniform(16, 36)
            bleed = scaled(self.speech(second, across, *other_turns), gain(-below_db))
            if below_db < 7:
                targets[1] = bleed
            else:
                # Nobody enrolls a voice that faint, so the second enrollment is a stranger's.
                rest, second = bleed, third
            noise_chance, noise_db = 0.5 if below_db > 16 else 0.1, (30, 50)
        else:
            turns = self.turns(conversation_chance=0.9) if kind == "turns" else self.overlapping_turns()
            targets[0] = self.speech(first, place, *turns[0])
            if kind == "room" and place.room and self.chance(0.4):
                place = replace(place, room=self.pick(self.corpus.rooms))
            spread_db = 9 if kind == "room" else 6
            targets[1] = scaled(self.speech(second, place, *turns[1]), gain(rng.uniform(-spread_db, spread_db)))
            if kind == "turns":
                noise_chance, noise_db = 0.35, (12, 40)
            if not self.easy and self.chance(0.55 if kind == "room" else 0.03):
                rest = scaled(self.speech(third, place, WHOLE), gain(-rng.uniform(2, 13)))
        if not (self.easy or first.voice.from_meeting) and self.chance(noise_chance):
            rest += scaled(self.background(self.samples, place), gain(-rng.uniform(*noise_db)))
        if not self.easy and self.chance(0.7):
            rest += bursts(rng, self.corpus.noises, self.samples, targets[0] + targets[1])
        if self.chance(0.15):
            rest += scaled(self.hiss(self.samples, place), gain(-rng.uniform(25, 55)))
        level = SPEECH_RMS * gain(rng.uniform(-18, 8) if self.chance(0.8) else rng.uniform(-48, 14))
        # A stranger teaches less here than a second enrollment of the owner.
        twice = kind in ("noise", "shout", "bleed") and not targets[1] and self.chance(0.55)
        enrollments = [self.enrollment(first), self.enrollment(first if twice else second)]
        return Scene([scaled(each, level) for each in targets], scaled(rest, level), enrollments, twice)
