"""Trains a model on mixtures made on the fly. Run it again to resume; use torchrun for several cores or GPUs."""

import argparse
import itertools
import json
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed

from . import checkpoint, gpu, spectra
from .ar_bsnet import ArBsNet
from .corpus import Corpus, load_voices
from .descent import Descent, prepare_device
from .fused import library
from .gpu.launching import Replayed
from .losses import training_loss
from .rendering import Tape
from .scenes import Batch, batches
from .separator import Separator
from .sources import load_corpus, parse_with_sources
from .swiftnet import SIZES, SwiftNet
from .tally import Tally
from .units import HOP, RATE
from .validation import validate

MODELS: dict[str, Callable[[], Separator]] = {"ar-bsnet": ArBsNet} | {
    f"swiftnet-{name}": partial(SwiftNet, sizes) for name, sizes in SIZES.items()
}
EASY_STEPS = 600
WARM_UP_STEPS = 40
LIVE_SHARE = 0.25
# Some steps take fewer and longer mixtures, or the recurrent state drifts in a long stream.
LONG_STRETCH, SHORT_STEPS_PER_LONG = 3, 3
REPORTS_PER_VALIDATION = 8


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("checkpoint", type=Path, help="written with each report, and resumed if it exists")
    add("--model", choices=MODELS, default="ar-bsnet", help="what a run from nothing trains")
    add("--start-from", type=Path, help="the checkpoint that a new run branches from")
    add("--recogniser", type=Path, help="a file whose recogniser replaces the checkpoint's or the shipped one")
    add("--hours", type=float, default=math.inf, help="stop at this total of mixtures")
    add("--minutes", type=float, default=math.inf, help="stop after this long")
    add("--decay", action="store_true", help="lower the learning rate to zero at --hours, or else over --minutes")
    add("--feedback", type=float, default=0.3, help="share of steps that hear the output of a gradient-free pass")
    add("--learning-rate", type=float, default=2e-3, help="before any decay")
    add("--batch", type=int, default=6, help="mixtures per process and step")
    add("--seconds", type=float, default=4, help="length of most mixtures")
    add("--workers", type=int, default=0, help="processes that draw scenes of each length; a GPU needs several")
    add("--report", type=float, default=120, help="seconds between reports")
    args = parse_with_sources(parser)
    if args.decay and math.isinf(args.hours) and math.isinf(args.minutes):
        parser.error("--decay needs --hours or --minutes")
    return args


def starting_point(args: argparse.Namespace) -> tuple[Separator, checkpoint.Progress]:
    torch.manual_seed(0)
    source = args.checkpoint if args.checkpoint.exists() else args.start_from
    model, progress = checkpoint.load(source, growing=True) if source else (MODELS[args.model](), checkpoint.Progress())
    if args.recogniser or not source:
        checkpoint.load_recogniser(model, args.recogniser or checkpoint.SHIPPED)
    if not args.decay or math.isinf(args.hours):
        progress.decay_from_hours = None
    elif progress.decay_from_hours is None or source != args.checkpoint:
        progress.decay_from_hours = progress.hours
    return model, progress


def curriculum(
    args: argparse.Namespace, corpus: Corpus, tape: Tape, samples: int, steps: int, rank: int
) -> Iterator[Batch]:
    """From step `steps` on."""
    for easy, count in ((True, max(0, EASY_STEPS - steps)), (False, None)):
        short, long = (
            batches(corpus, tape, n * samples, max(1, args.batch // n), [steps, rank, n], easy, args.workers)
            for n in (1, LONG_STRETCH)
        )
        yield from itertools.islice(map(next, itertools.cycle([short] * SHORT_STEPS_PER_LONG + [long])), count)


def learn(
    model: Separator, descent: Descent, bfloat16: bool, batch: Sequence[Tensor], lookahead: bool, feedback: bool
) -> dict[str, Tensor]:
    audio, targets, enrollments = batch
    mixture, enrollment = spectra.analyse(audio), spectra.analyse(enrollments.flatten(0, 1))
    with torch.autocast(audio.device.type, torch.bfloat16, enabled=bfloat16, cache_enabled=False):
        estimate = model(mixture, model.enroll(enrollment), lookahead, int(feedback))
    losses = training_loss(model, estimate, mixture.repeat_interleave(2, dim=0), targets.flatten(0, 1))
    torch.stack(list(losses.values())).sum().backward()
    descent.step()
    return {name: loss.detach() for name, loss in losses.items()}


def latest(minutes: float, device: torch.device) -> float:
    """Of all processes' clocks, so that they decay alike and stop together."""
    if not distributed.is_initialized():
        return minutes
    clock = torch.tensor(minutes, device=device)
    distributed.all_reduce(clock, distributed.ReduceOp.MAX)
    return clock.item()


def main() -> None:
    args = arguments()
    started = time.monotonic()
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
    if device.type == "cuda" and not gpu.enable():
        print("training without the GPU's operators, which need Triton and 200 KiB of shared memory")
    model, progress = starting_point(args)
    if progress.hours >= args.hours:
        return
    torch.manual_seed(progress.steps * processes + rank)
    descent = Descent(model.to(device), weight_decay=0.03)
    samples = round(args.seconds * RATE / HOP / model.chunk) * model.chunk * HOP

    scenes = curriculum(args, corpus, Tape(corpus, device), samples, progress.steps, rank)
    take_step: Callable[..., dict[str, Tensor]] = partial(learn, model, descent, bfloat16)
    if device.type == "cuda" and processes == 1:
        take_step = Replayed(take_step)
    interrupted = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: interrupted.set())

    tally, reports, minutes = Tally(), 0, 0.0
    for step, batch in enumerate(scenes, 1):
        rate = args.learning_rate * min(1, step / WARM_UP_STEPS)
        if progress.decay_from_hours is not None:
            rate *= (args.hours - progress.hours) / (args.hours - progress.decay_from_hours)
        elif args.decay and minutes:
            rate *= 1 - minutes / args.minutes
        descent.prepare(rate)
        # Every process draws the same, so that all train the same layers.
        live, feedback = np.random.default_rng(progress.steps).random(2) < (LIVE_SHARE, args.feedback)
        hours = processes * batch.mixtures.numel() / RATE / 3600
        tally.add(hours, take_step(batch, not live, bool(feedback)))
        progress.steps += 1
        progress.hours += hours

        minutes = latest(math.inf if interrupted.is_set() else (time.monotonic() - started) / 60, device)
        done = minutes >= args.minutes or progress.hours >= args.hours
        if rank == 0 and (done or tally.seconds > args.report):
            reports += 1
            checkpoint.save(model, progress, args.checkpoint)
            line = {"hours": round(progress.hours, 1)} | tally.means()
            if held_out and not interrupted.is_set() and (done or reports % REPORTS_PER_VALIDATION == 0):
                line |= validate(model, held_out, device)
            print(json.dumps(line), flush=True)
            tally = Tally()
        if done:
            break
    if processes > 1:
        # A process that leaves straight after a reduction can abort, and take down the one that is saving.
        distributed.barrier()
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
