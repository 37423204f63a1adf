"""Turns planned sounds into audio, many at once, on the device that trains."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .acoustics import PACE_UNIT, ROOM_SAMPLES, excited, record
from .corpus import FULL_SCALE, Corpus
from .tracks import BLOCK, WHITE_NOISE, Sound, Track

WHITE_SAMPLES = np.random.default_rng(0).normal(0, FULL_SCALE / 8, WHITE_NOISE.length).astype(np.int16)
LARGEST_SHARE_OF_GPU = 0.5
# A GPU plans its transforms anew for each number of rows, so groups are filled up to multiples of this.
GPU_GROUP_ROWS = 16


class Treatment(NamedTuple):
    pace: int
    excited: bool
    in_room: bool


class Sheet(NamedTuple):
    """Tracks as rows of a few tensors, in groups that are treated alike."""

    samples: int
    sounds: int
    groups: list[tuple[Treatment, int]]  # with the number of rows
    rooms: Tensor  # only of the rows that have one
    columns: list[Tensor]


def treatment(track: Track) -> Treatment:
    return Treatment(track.cut.pace, track.excitement is not None, track.room is not None)


def stacked(rows: list[NDArray], width: int, dtype: type) -> Tensor:
    table: NDArray = np.zeros((len(rows), width), dtype)
    for place, row in zip(table, rows, strict=True):
        place[: len(row)] = row
    return torch.from_numpy(table)


def file_samples(path: str) -> NDArray[np.int16]:
    return WHITE_SAMPLES if path == WHITE_NOISE.path else np.memmap(path, np.int16, "r")


class Tape:
    """A corpus's samples. A GPU holds them if they fit, and otherwise they are read from the cache."""

    def __init__(self, corpus: Corpus, device: torch.device) -> None:
        spoken = [each for voice in corpus.voices for each in voice.recordings]
        self.paths = sorted({each.path for each in (WHITE_NOISE, *spoken, *corpus.noises, *corpus.music)})
        self.numbers = {path: number for number, path in enumerate(self.paths)}
        self.device, self.group_rows = device, GPU_GROUP_ROWS if device.type == "cuda" else 1
        self.held: Tensor | None = None
        if device.type == "cuda":
            self.hold(int(LARGEST_SHARE_OF_GPU * torch.cuda.get_device_properties(device).total_memory))

    def hold(self, most_bytes: int) -> None:
        bounds = np.cumsum([0] + [max(BLOCK, len(file_samples(path))) for path in self.paths])
        if 2 * bounds[-1] <= most_bytes:
            self.held = torch.empty(bounds[-1], dtype=torch.int16, device=self.device)
            self.starts = torch.tensor(bounds, device=self.device)
            for path, start, stop in zip(self.paths, bounds, bounds[1:], strict=False):
                self.held[start:stop] = torch.from_numpy(np.resize(np.asarray(file_samples(path)), stop - start))

    def blocks(self, files: Tensor, positions: Tensor) -> Tensor:
        """[rows, blocks, BLOCK]"""
        places = positions[..., None] + torch.arange(BLOCK, device=self.device)
        if self.held is not None:
            return self.held[places + self.starts[files][:, None, None]]
        rows = zip(files.tolist(), places.cpu().numpy(), strict=True)
        read = [file_samples(self.paths[file]).take(row, mode="wrap") for file, row in rows]
        return torch.from_numpy(np.stack(read)).to(self.device)

    def sheet(self, sounds: list[Sound], samples: int) -> Sheet:
        """Needs no device, so a loader's process can do it."""
        entries = sorted(
            ((track, n) for n, sound in enumerate(sounds) for track in sound), key=lambda e: treatment(e[0])
        )
        rows: list[tuple[Track, int]] = []
        groups = []
        for kind, members in groupby(entries, key=lambda entry: treatment(entry[0])):
            group = list(members)
            # The filling goes to a sound past the last.
            group += [(group[0][0], len(sounds))] * (-len(group) % self.group_rows)
            groups.append((kind, len(group)))
            rows += group
        tracks = [track for track, _ in rows]
        blocks = max(len(track.cut.positions) for track in tracks)
        columns = [
            torch.tensor([number for _, number in rows]),
            torch.tensor([self.numbers[track.cut.path] for track in tracks]),
            stacked([track.cut.positions for track in tracks], blocks, np.int64),
            stacked([track.cut.edges for track in tracks], blocks + 1, np.float32),
            torch.from_numpy(np.stack([track.response for track in tracks])),
            torch.tensor([(track.level, *(track.excitement or (1, 0))) for track in tracks], dtype=torch.float32),
        ]
        rooms = stacked([track.room for track in tracks if track.room is not None], ROOM_SAMPLES, np.float32)
        return Sheet(samples, len(sounds), groups, rooms, columns)

    def render(self, sheet: Sheet) -> Tensor:
        """[sounds, samples]"""
        rooms, *columns = (each.to(self.device, non_blocking=True) for each in (sheet.rooms, *sheet.columns))
        sounds = torch.zeros(sheet.sounds + 1, sheet.samples, device=self.device)
        ramp = torch.arange(BLOCK, device=self.device) / BLOCK
        parts = (column.split([rows for _, rows in sheet.groups]) for column in columns)
        for (kind, rows), numbers, files, positions, edges, responses, settings in zip(
            sheet.groups, *parts, strict=True
        ):
            pace, count = kind.pace, -(-sheet.samples * kind.pace // (PACE_UNIT * BLOCK))
            levels, formant_drops, brightenings = settings.T
            fades = torch.lerp(edges[:, :count, None], edges[:, 1 : count + 1, None], ramp) / FULL_SCALE
            dry = (self.blocks(files, positions[:, :count]) * fades).flatten(1)
            if kind.excited:
                dry, pace = (
                    excited(record(dry, sheet.samples, pace, None, None), formant_drops, brightenings),
                    PACE_UNIT,
                )
            heard = record(dry, sheet.samples, pace, responses, rooms[:rows] if kind.in_room else None)
            rooms = rooms[rows * kind.in_room :]
            gains = levels / (heard.norm(dim=1) / sheet.samples**0.5).clamp(min=1e-6)
            sounds.index_add_(0, numbers, heard * gains[:, None])
        return sounds[:-1]
