"""Batches of rendered scenes."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from .corpus import Corpus
from .mixer import ENROLLMENT_SAMPLES, Mixer
from .rendering import Sheet, Tape

# A GPU takes about as long over one step's scenes as over this many steps'.
GPU_BATCHES_AT_ONCE = 12


class Batch(NamedTuple):
    mixtures: Tensor  # [mixtures, samples]
    targets: Tensor  # [mixtures, 2, samples]; all zero for a voice that is absent, and equal if one enrolls twice
    enrollments: Tensor  # [mixtures, 2, ENROLLMENT_SAMPLES]


class Plans(IterableDataset[tuple[Sheet, Sheet, Tensor]]):
    """An endless stream in which each loader process draws different scenes."""

    def __init__(self, corpus: Corpus, tape: Tape, samples: int, count: int, seed: list[int], easy: bool) -> None:
        self.corpus, self.tape, self.samples, self.count, self.seed, self.easy = (
            corpus,
            tape,
            samples,
            count,
            seed,
            easy,
        )

    def __iter__(self) -> Iterator[tuple[Sheet, Sheet, Tensor]]:
        worker = get_worker_info()
        mixer = Mixer(self.corpus, self.samples, [*self.seed, worker.id if worker else 0], self.easy)
        while True:
            scenes = [mixer.scene() for _ in range(self.count)]
            yield (
                self.tape.sheet([sound for scene in scenes for sound in (*scene.targets, scene.rest)], self.samples),
                self.tape.sheet([sound for scene in scenes for sound in scene.enrollments], ENROLLMENT_SAMPLES),
                torch.tensor([scene.enrolls_twice for scene in scenes]),
            )


def batches(
    corpus: Corpus, tape: Tape, samples: int, size: int, seed: list[int], easy: bool = False, workers: int = 0
) -> Iterator[Batch]:
    on_gpu = tape.device.type == "cuda"
    plans = Plans(corpus, tape, samples, size * (GPU_BATCHES_AT_ONCE if on_gpu else 1), seed, easy)
    for heard, enrolled, twice in DataLoader(plans, batch_size=None, num_workers=workers, pin_memory=on_gpu):
        sounds = tape.render(heard).unflatten(0, (-1, 3))
        targets = torch.where(twice.to(tape.device, non_blocking=True)[:, None, None], sounds[:, :1], sounds[:, :2])
        parts = sounds.sum(dim=1), targets, tape.render(enrolled).unflatten(0, (-1, 2))
        yield from map(Batch, *(part.split(size) for part in parts))
