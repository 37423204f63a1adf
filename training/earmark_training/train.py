"""Trains AR-BSNet on mixtures made on the fly. Run it again to resume; use torchrun for several cores or GPUs."""

import argparse
import ctypes
import json
import math
import os
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed
from torch.utils.data import DataLoader

from . import checkpoint, fused_lstm, spectra
from .ar_bsnet import ArBsNet
from .corpus import DEFAULT_CACHE, Corpus, load_meetings, load_recordings, load_voices
from .layers import CHUNK
from .losses import training_loss
from .mixer import Scenes
from .units import HOP, RATE
from .validation import validate

EASY_HOURS = 3
WARM_UP_STEPS = 30
LIVE_SHARE = 0.25
REPORT_SECONDS = 120
REPORTS_PER_VALIDATION = 8


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("checkpoint", type=Path, help="written every two minutes, and resumed if it exists")
    add("--corpus", type=Path, help="a folder with speech/train, noise/train, music/train, rooms/train and speech/dev")
    for name, holds in (
        ("voices", "a folder per voice"),
        ("meetings", "recordings with RTTM turns"),
        ("noise", "noise"),
        ("music", "music"),
        ("rooms", "impulse responses"),
    ):
        add(f"--{name}", type=Path, nargs="+", default=[], help=f"more folders that hold {holds}")
    add("--validate", type=Path, nargs="+", default=[], help="folders of held-out voices to score")
    add("--cache", type=Path, default=DEFAULT_CACHE, help="where decoded audio is kept")
    add("--start-from", type=Path, help="the checkpoint that a new run branches from")
    add("--hours", type=float, default=math.inf, help="stop at this total of mixtures")
    add("--minutes", type=float, default=math.inf, help="stop after this long")
    add("--decay", action="store_true", help="lower the learning rate to zero at --hours")
    add("--feedback", type=float, default=0.3, help="share of steps that hear the output of a gradient-free pass")
    add("--learning-rate", type=float, default=2e-3, help="before any decay")
    add("--batch", type=int, default=5, help="mixtures per process and step")
    add("--seconds", type=float, default=4, help="length of a mixture")
    add("--workers", type=int, default=0, help="mixing processes; a GPU needs several")
    args = parser.parse_args()
    if args.decay and math.isinf(args.hours):
        parser.error("--decay needs --hours")
    if args.corpus:
        for name, folder in (("voices", "speech"), ("noise", "noise"), ("music", "music"), ("rooms", "rooms")):
            setattr(args, name, [args.corpus / folder / "train", *getattr(args, name)])
        args.validate = args.validate or [args.corpus / "speech/dev"]
    if not (args.voices or args.meetings):
        parser.error("give --corpus, --voices or --meetings")
    return args


def prepare_device() -> tuple[torch.device, bool]:
    """Returns this process's device, and whether bfloat16 is fast on it."""
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
        return torch.device("cuda"), torch.cuda.is_bf16_supported()
    torch.set_flush_denormal(True)
    if sys.platform == "linux":
        # Keeping freed memory spares every step its page faults, which otherwise take half the time.
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, -1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)
    return torch.device("cpu"), torch.cpu._is_avx512_bf16_supported()


def optimisers(model: ArBsNet) -> list[torch.optim.Optimizer]:
    def is_matrix(parameter: Tensor) -> bool:
        return parameter.ndim == 2 and min(parameter.shape) > 1

    matrices = [each for each in model.parameters() if is_matrix(each)]
    others = [each for each in model.parameters() if not is_matrix(each)]
    return [
        torch.optim.Muon(matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True),
    ]


def backpropagate(
    model: ArBsNet, batch: list[Tensor], lookahead: bool, feedback: bool, bfloat16: bool
) -> dict[str, Tensor]:
    audio, targets, enrollments = batch
    mixture, enrollment = spectra.analyse(audio), spectra.analyse(enrollments.flatten(0, 1))
    per_voice = mixture.repeat_interleave(2, dim=0)
    with torch.autocast(audio.device.type, torch.bfloat16, enabled=bfloat16, cache_enabled=False):
        speaker = model.enroll(enrollment)
        output = None
        if feedback:
            with torch.no_grad():
                output = model(mixture, speaker, lookahead).mask * per_voice
        estimate = model(mixture, speaker, lookahead, output)
    losses = training_loss(model.guide, estimate, per_voice, targets.flatten(0, 1))
    torch.stack(list(losses.values())).sum().backward()
    return losses


def average_gradients(model: ArBsNet) -> None:
    gradients = [each.grad for each in model.parameters() if each.grad is not None]
    flat = torch.cat([each.flatten() for each in gradients]) / distributed.get_world_size()
    distributed.all_reduce(flat)
    for gradient, averaged in zip(gradients, flat.split([each.numel() for each in gradients]), strict=True):
        gradient.copy_(averaged.view_as(gradient))


def load_corpus(args: argparse.Namespace) -> Corpus:
    backgrounds = (load_recordings(folders, args.cache) for folders in (args.noise, args.music, args.rooms))
    return Corpus(load_voices(args.voices, args.cache) + load_meetings(args.meetings, args.cache), *backgrounds)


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

    if device.type == "cpu" and not fused_lstm.enable(args.cache):
        print("training without the fused LSTM, which needs AVX-512 BF16 and rustc")
    torch.manual_seed(0)
    model = ArBsNet().to(device)
    source = args.checkpoint if args.checkpoint.exists() else args.start_from
    progress = checkpoint.load(model, source) if source else checkpoint.Progress()
    if not args.decay:
        progress.decay_from_hours = None
    elif progress.decay_from_hours is None or source != args.checkpoint:
        progress.decay_from_hours = progress.hours
    all_optimisers = optimisers(model)
    samples = round(args.seconds * RATE / HOP / CHUNK) * CHUNK * HOP

    def batches() -> Iterator[list[Tensor]]:
        for easy, until in ((True, min(EASY_HOURS, args.hours)), (False, args.hours)):
            if progress.hours < until:
                for batch in DataLoader(
                    Scenes(corpus, samples, [progress.steps, rank], easy), args.batch, num_workers=args.workers
                ):
                    yield [part.to(device) for part in batch]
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
        losses = backpropagate(model, batch, not live, feedback, bfloat16)
        if processes > 1:
            average_gradients(model)
        rate = args.learning_rate * min(1, step / WARM_UP_STEPS)
        if progress.decay_from_hours is not None:
            rate *= (args.hours - progress.hours) / (args.hours - progress.decay_from_hours)
        if torch.nn.utils.clip_grad_norm_(model.parameters(), 5).isfinite():
            for optimiser in all_optimisers:
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
        model.zero_grad()

        hours = processes * args.batch * samples / RATE / 3600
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
