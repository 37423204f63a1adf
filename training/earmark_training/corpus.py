"""Folders of recordings, decoded once into a cache and read in excerpts."""

import hashlib
import json
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from .pitch import typical_pitch_hz
from .turns import participants
from .units import RATE

Audio = NDArray[np.float32]
SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3"}
FULL_SCALE = 32767
DEFAULT_CACHE = Path.home() / ".cache/earmark"
PITCH_SAMPLES = 8 * RATE
LEAST_TURN_SECONDS = 2


@dataclass(frozen=True)
class Recording:
    """A stretch of a cached file of 16-bit samples."""

    path: str
    length: int
    pitch_hz: float
    start: int = 0

    def read(self, offset: int, count: int) -> Audio:
        """Reads `count` samples, wrapping round at the end."""
        first = min(count, self.length - offset)
        samples = np.fromfile(self.path, np.int16, first, offset=2 * (self.start + offset))
        if first < count:
            head = np.fromfile(self.path, np.int16, min(count - first, self.length), offset=2 * self.start)
            samples = np.concatenate([samples, np.resize(head, count - first)])
        return np.divide(samples, FULL_SCALE, dtype=np.float32)

    def excerpt(self, rng: np.random.Generator, count: int) -> Audio:
        return self.read(int(rng.integers(max(1, self.length - count))), count)

    def part(self, offset: int, length: int) -> "Recording":
        pitch_hz = typical_pitch_hz(self.read(offset, min(length, PITCH_SAMPLES)))
        return Recording(self.path, length, pitch_hz, self.start + offset)


@dataclass(frozen=True)
class Voice:
    """One person's recordings, which share no speech. Voices of a `group` were recorded alike."""

    name: str
    group: str
    recordings: tuple[Recording, ...]
    from_meeting: bool = False

    @property
    def seconds(self) -> float:
        return sum(each.length for each in self.recordings) / RATE

    @property
    def pitch_hz(self) -> float:
        return float(np.median([each.pitch_hz for each in self.recordings]))


@dataclass(frozen=True)
class Corpus:
    voices: list[Voice]
    noises: list[Recording]
    music: list[Recording]
    rooms: list[Recording]


def cached(source: Path, cache: Path, channel: int | None = None) -> Recording:
    """Decodes a file to peak-levelled mono at the model's rate, unless that was done before."""
    identity = f"{source.resolve()}:{source.stat().st_size}" + ("" if channel is None else f":{channel}")
    key = hashlib.sha256(identity.encode()).hexdigest()[:24]
    samples_path, facts_path = cache / f"{key}.i16", cache / f"{key}.json"
    if not facts_path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        channels, rate = soundfile.read(source, dtype="float32", always_2d=True)
        audio = soxr.resample(channels.mean(axis=1) if channel is None else channels[:, channel], rate, RATE)
        audio /= max(np.abs(audio).max(), 1e-9)
        # Another run may be filling the same cache.
        unfinished = cache / f"{key}.{os.getpid()}"
        np.round(audio * FULL_SCALE).astype(np.int16).tofile(unfinished)
        unfinished.replace(samples_path)
        facts = {"length": len(audio), "pitch_hz": typical_pitch_hz(np.resize(audio, PITCH_SAMPLES))}
        unfinished.write_text(json.dumps(facts))
        unfinished.replace(facts_path)
    return Recording(str(samples_path), **json.loads(facts_path.read_text()))


def load_recordings(folders: Iterable[Path], cache: Path) -> list[Recording]:
    files = [f for folder in folders for f in sorted(folder.rglob("*")) if f.suffix.lower() in SUFFIXES]
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda source: cached(source, cache), files))


def load_voices(folders: Iterable[Path], cache: Path) -> list[Voice]:
    """Each subfolder is a voice, with audio at any depth; a `prefix-` in its name is its group."""
    voices = []
    for folder in folders:
        for person in sorted(each for each in folder.iterdir() if each.is_dir()):
            recordings = load_recordings([person], cache)
            if len(recordings) == 1:
                half = recordings[0].length // 2
                recordings = [recordings[0].part(0, half), recordings[0].part(half, half)]
            if recordings:
                group = person.name.split("-")[0] if "-" in person.name else str(folder)
                voices.append(Voice(person.name, group, tuple(recordings)))
    return voices


def load_meetings(folders: Iterable[Path], cache: Path) -> list[Voice]:
    """A voice for each person with two solo turns in a meeting, which is an RTTM file and audio of the same name."""
    voices = []
    for folder in folders:
        audio = {f.name.split(".")[0]: f for f in sorted(folder.rglob("*")) if f.suffix.lower() in SUFFIXES}
        for rttm in sorted(folder.rglob("*.rttm")):
            source = audio.get(rttm.name.split(".")[0])
            if source is None:
                raise ValueError(f"{rttm} has no recording of the same name in {folder}")
            facts = soundfile.info(source)
            for person in participants(rttm, int(facts.duration * RATE)):
                microphone = cached(source, cache, min(person.channel, facts.channels - 1))
                turns = tuple(
                    microphone.part(start, end - start) for start, end in person.stretches(LEAST_TURN_SECONDS)
                )
                if len(turns) > 1:
                    voices.append(Voice(person.name, str(rttm), turns, from_meeting=True))
    return voices
