"""Trains a model on mixtures made on the fly. Run it again to resume; use torchrun for several cores or GPUs."""

import argparse
import itertools
import json
import math
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed
from torch.utils.data import DataLoader

from . import checkpoint, spectra
from .ar_bsnet import ArBsNet
from .corpus import load_voices
from .descent import Descent, prepare_device
from .fused import library
from .losses import training_loss
from .mixer import Scenes
from .separator import Separator
from .sources import load_corpus, parse_with_sources
from .swiftnet import SIZES, SwiftNet
from .units import HOP, RATE
from .validation import validate

MODELS: dict[str, Callable[[], Separator]] = {"ar-bsnet": ArBsNet} | {
    f"swiftnet-{name}": partial(SwiftNet, sizes) for name, sizes in SIZES.items()
}
EASY_HOURS = 3
WARM_UP_STEPS = 40
LIVE_SHARE = 0.25
# Some steps take fewer and longer mixtures, or the recurrent state drifts in a long stream.
LONG_STRETCH, SHORT_STEPS_PER_LONG = 3, 4
REPORT_SECONDS = 120
REPORTS_PER_VALIDATION = 8


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("checkpoint", type=Path, help="written every two minutes, and resumed if it exists")
    add("--model", choices=MODELS, default="ar-bsnet", help="what a run from nothing trains")
    add("--start-from", type=Path, help="the checkpoint that a new run branches from")
    add("--recogniser", type=Path, help="a file whose recogniser replaces the checkpoint's or the shipped one")
    add("--hours", type=float, default=math.inf, help="stop at this total of mixtures")
    add("--minutes", type=float, default=math.inf, help="stop after this long")
    add("--decay", action="store_true", help="lower the learning rate to zero at --hours")
    add("--feedback", type=float, default=0.3, help="share of steps that hear the output of a gradient-free pass")
    add("--learning-rate", type=float, default=2e-3, help="before any decay")
    add("--batch", type=int, default=6, help="mixtures per process and step")
    add("--seconds", type=float, default=4, help="length of most mixtures")
    add("--workers", type=int, default=0, help="mixing processes; a GPU needs several")
    args = parse_with_sources(parser)
    if args.decay and math.isinf(args.hours):
        parser.error("--decay needs --hours")
    return args


def starting_point(args: argparse.Namespace) -> tuple[Separator, checkpoint.Progress]:
    torch.manual_seed(0)
    source = args.checkpoint if args.checkpoint.exists() else args.start_from
    model, progress = checkpoint.load(source, growing=True) if source else (MODELS[args.model](), checkpoint.Progress())
    if args.recogniser or not source:
        checkpoint.load_recogniser(model, args.recogniser or checkpoint.SHIPPED)
    if not args.decay:
        progress.decay_from_hours = None
    elif progress.decay_from_hours is None or source != args.checkpoint:
        progress.decay_from_hours = progress.hours
    return model, progress


def backpropagate(
    model: Separator, batch: list[Tensor], lookahead: bool, feedback: bool, bfloat16: bool
) -> dict[str, Tensor]:
    audio, targets, enrollments = batch
    mixture, enrollment = spectra.analyse(audio), spectra.analyse(enrollments.flatten(0, 1))
    with torch.autocast(audio.device.type, torch.bfloat16, enabled=bfloat16, cache_enabled=False):
        estimate = model(mixture, model.enroll(enrollment), lookahead, int(feedback))
    losses = training_loss(model, estimate, mixture.repeat_interleave(2, dim=0), targets.flatten(0, 1))
    torch.stack(list(losses.values())).sum().backward()
    return losses


def main() -> None:
    args = arguments()
    deadline = time.monotonic() + 60 * args.minutes
    device, bfloat16 = prepare_device()
    rank, processes = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
    if rank == 0:
        corpus, held_out = load_corpus(args), load_voices(args.validate, args.cache)
    if processes > 1:
        # The others wait here until the first process has filled the cache.
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        distributed.barrier()
    if rank > 0:
        corpus, held_out = load_corpus(args), []

    if device.type == "cpu" and not library.enable(args.cache):
        print("training without the fused operators, which need AVX2 and rustc")
    model, progress = starting_point(args)
    torch.manual_seed(progress.steps * processes + rank)
    descent = Descent(model.to(device), weight_decay=0.03)
    samples = round(args.seconds * RATE / HOP / model.chunk) * model.chunk * HOP

    def batches() -> Iterator[list[Tensor]]:
        for easy, until in ((True, min(EASY_HOURS, args.hours)), (False, args.hours)):
            if progress.hours < until:
                short, long = (
                    iter(
                        DataLoader(
                            Scenes(corpus, stretch * samples, [progress.steps, rank, stretch], easy),
                            max(1, args.batch // stretch),
                            num_workers=args.workers,
                        )
                    )
                    for stretch in (1, LONG_STRETCH)
                )
                for loader in itertools.cycle([short] * SHORT_STEPS_PER_LONG + [long]):
                    yield [part.to(device) for part in next(loader)]
                    if progress.hours >= until:
                        break

    def report(totals: Counter[str], seconds: float, with_validation: bool) -> None:
        checkpoint.save(model, progress, args.checkpoint)
        line = {"hours": round(progress.hours, 1), "speed": round(totals["hours"] * 3600 / seconds, 1)}
        line |= {
            name: round(total / totals["steps"], 2) for name, total in totals.items() if name not in ("hours", "steps")
        }
        print(
            json.dumps(line | (validate(model, held_out, device) if with_validation and held_out else {})), flush=True
        )

    interrupted = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: interrupted.set())
    totals: Counter[str] = Counter()
    reports, reported_at = 0, time.monotonic()
    for step, batch in enumerate(batches(), 1):
        # Every process draws the same, so that all train the same layers.
        live, feedback = np.random.default_rng(progress.steps).random(2) < (LIVE_SHARE, args.feedback)
        losses = backpropagate(model, batch, not live, bool(feedback), bfloat16)
        rate = args.learning_rate * min(1, step / WARM_UP_STEPS)
        if progress.decay_from_hours is not None:
            rate *= (args.hours - progress.hours) / (args.hours - progress.decay_from_hours)
        descent.step(rate)

        hours = processes * batch[0].numel() / RATE / 3600
        progress.steps += 1
        progress.hours += hours
        totals.update({"steps": 1, "hours": hours} | {name: loss.item() for name, loss in losses.items()})
        late = torch.tensor(float(interrupted.is_set() or time.monotonic() > deadline), device=device)
        if processes > 1:
            distributed.all_reduce(late)
        if late or progress.hours >= args.hours:
            break
        if rank == 0 and time.monotonic() - reported_at > REPORT_SECONDS:
            reports += 1
            report(totals, time.monotonic() - reported_at, reports % REPORTS_PER_VALIDATION == 0)
            totals, reported_at = Counter(), time.monotonic()
    if rank == 0 and totals:
        report(totals, time.monotonic() - reported_at, not interrupted.is_set())
    if processes > 1:
        # A process that leaves straight after a reduction can abort, and take down the one that is saving.
        distributed.barrier()
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
