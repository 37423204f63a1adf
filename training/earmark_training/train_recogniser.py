"""Trains the recogniser to tell the corpus's voices apart, each at several paces."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from . import checkpoint, spectra
from .acoustics import gain
from .corpus import Voice, load_voices
from .descent import Descent, prepare_device
from .mixer import Mixer, Talker
from .recogniser import PRINT, Recogniser
from .rendering import Tape
from .sources import load_corpus, parse_with_sources
from .tracks import Sound, scaled
from .units import HOP, RATE

PACE_SHARES = {27: 0.12, 30: 0.2, 32: 0.36, 35: 0.2, 39: 0.12}
PIECES, PIECE_FRAMES = 3, 32
BATCH, POOL_BATCHES, POOL_USES = 128, 100, 3
LEARNING_RATE, SHARPNESS, MARGIN = 5e-3, 20, 0.2
TRIALS_PER_VOICE, TRIAL_ENROLLMENT_FRAMES = 10, 512


def log_power(audio: Tensor) -> Tensor:
    spectrum = spectra.analyse(audio)
    return spectra.log_power(spectrum, spectra.running_power(spectrum))


def utterance(mixer: Mixer) -> tuple[Sound, Sound, int]:
    """One degraded voice, its background and its class."""
    rng = mixer.rng
    index = rng.choice(len(mixer.weights), p=mixer.weights / mixer.weights.sum())
    pace = rng.choice(len(PACE_SHARES), p=list(PACE_SHARES.values()))
    voice = mixer.corpus.voices[index]
    recording, place = mixer.pick(list(voice.recordings)), mixer.place(0.3, rng.uniform(0, 3), 0.05)
    turn = (rng.uniform(-2.5, 0.4), rng.uniform(0.7, 4))
    speech = mixer.speech(Talker(voice, list(PACE_SHARES)[pace], recording, recording), place, turn, shout=0.06)
    rest: Sound = []
    if mixer.chance(0.35):
        rest = scaled(mixer.background(mixer.samples, place), gain(-rng.uniform(3, 30)))
    elif mixer.chance(0.3):
        rest = scaled(mixer.hiss(mixer.samples, place), gain(-rng.uniform(15, 45)))
    return speech, rest, int(index * len(PACE_SHARES) + pace)


def batch(mixer: Mixer, tape: Tape) -> tuple[Tensor, Tensor, Tensor]:
    """Utterances, their classes, and which of their pieces hold speech."""
    voices, rests, labels = zip(*(utterance(mixer) for _ in range(BATCH)), strict=True)
    speech, rest = tape.render(tape.sheet([*voices, *rests], mixer.samples)).chunk(2)
    spoken = speech.square().unflatten(1, (PIECES, -1)).mean(dim=-1) > 0.03
    return log_power(speech + rest).half(), torch.tensor(labels, device=tape.device), spoken


def batches(mixer: Mixer, tape: Tape, steps: int) -> Iterator[list[Tensor]]:
    """Making an utterance costs more than training on it, so each is used a few times."""
    while True:
        made = (batch(mixer, tape) for _ in range(min(POOL_BATCHES, steps)))
        pool = [torch.cat(parts) for parts in zip(*made, strict=True)]
        for _ in range(POOL_USES):
            for picks in torch.randperm(len(pool[0])).split(BATCH):
                yield [part[picks] for part in pool]


class Classifier(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.recogniser = Recogniser()
        self.centres = nn.Parameter(0.03 * torch.randn(classes, PRINT))

    def forward(self, frames: Tensor, labels: Tensor, spoken: Tensor, margin: float) -> Tensor:
        """A softmax with a margin, on each piece and on the whole."""
        pieces = self.recogniser(frames.float(), PIECE_FRAMES)
        prints = torch.cat([pieces, pieces.sum(dim=1, keepdim=True)], dim=1)
        cosines = (functional.normalize(prints, dim=-1) @ functional.normalize(self.centres, dim=-1).T).float()
        margins = margin * prints.new_tensor([0.3] * PIECES + [1]).expand(len(labels), -1)
        labels = labels[:, None].expand_as(margins)
        logits = SHARPNESS * cosines.scatter_add(2, labels[..., None], -margins[..., None])
        losses = functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none").view_as(labels)
        return ((losses[:, :-1] * spoken).mean() + losses[:, -1].mean()) / 2


@torch.no_grad()
def equal_errors(recogniser: Recogniser, voices: list[Voice]) -> dict[str, float]:
    """In percent, on half a second and on two seconds, against 8 s of another recording."""
    rng, who = np.random.default_rng(0), torch.arange(len(voices)).repeat(TRIALS_PER_VOICE)
    enrolled, heard = [], []
    for voice in (voices[n] for n in who):
        first, second = (voice.recordings[n] for n in rng.permutation(len(voice.recordings))[:2])
        enrollment, trial = first.excerpt(rng, TRIAL_ENROLLMENT_FRAMES * HOP), second.excerpt(rng, 4 * RATE + 6 * HOP)
        enrolled.append(recogniser.enroll(log_power(torch.from_numpy(enrollment)[None])))
        heard.append(recogniser(log_power(torch.from_numpy(trial)[None]), PIECE_FRAMES))
    errors = {}
    for name, pieces in (("error_0.5_s", 1), ("error_2_s", 4)):
        trials = functional.normalize(torch.cat(heard).unflatten(1, (-1, pieces)).sum(dim=2), dim=-1)
        scores = (trials @ functional.normalize(torch.cat(enrolled), dim=-1).T).mT
        # A voice's other trials may have enrolled the very recording that is heard, so only its own one counts.
        pairs = torch.eye(len(who), dtype=torch.bool), who[:, None] != who
        owners, strangers = (scores[each].flatten().sort()[0] for each in pairs)
        let_in = 1 - torch.searchsorted(strangers, owners) / len(strangers)
        errors[name] = round(100 * torch.maximum(let_in, torch.arange(len(owners)) / len(owners)).min().item(), 1)
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("output", type=Path, help="for the trainer's --recogniser")
    parser.add_argument("--steps", type=int, default=4200, help=f"of {BATCH} utterances each")
    args = parse_with_sources(parser)
    device, bfloat16 = prepare_device()
    torch.manual_seed(0)
    mixer = Mixer(load_corpus(args), PIECES * PIECE_FRAMES * HOP, [0])
    model = Classifier(len(mixer.corpus.voices) * len(PACE_SHARES)).to(device)
    descent = Descent(model, weight_decay=0.1)
    for step, utterances in zip(
        range(args.steps), batches(mixer, Tape(mixer.corpus, device), args.steps), strict=False
    ):
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            loss = model(*utterances, MARGIN * min(1, 3 * step / args.steps))
        loss.backward()
        descent.prepare(LEARNING_RATE * min((step + 1) / 20, 1, 2 * (1 - step / args.steps)))
        descent.step()
        if step % (POOL_BATCHES * POOL_USES) == 0:
            print(json.dumps({"step": step, "loss": round(loss.item(), 2)}), flush=True)
    checkpoint.save(nn.ModuleDict({"recogniser": model.recogniser}), checkpoint.Progress(args.steps), args.output)
    if args.validate:
        print(json.dumps(equal_errors(model.recogniser.cpu(), load_voices(args.validate, args.cache))))


if __name__ == "__main__":
    main()
