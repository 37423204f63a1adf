"""The options that say what to train on."""

import argparse
from pathlib import Path

from .corpus import DEFAULT_CACHE, Corpus, load_meetings, load_recordings, load_voices


def parse_with_sources(parser: argparse.ArgumentParser) -> argparse.Namespace:
    add = parser.add_argument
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
    args = parser.parse_args()
    if args.corpus:
        for name, folder in (("voices", "speech"), ("noise", "noise"), ("music", "music"), ("rooms", "rooms")):
            setattr(args, name, [args.corpus / folder / "train", *getattr(args, name)])
        args.validate = args.validate or [args.corpus / "speech/dev"]
    if not (args.voices or args.meetings):
        parser.error("give --corpus, --voices or --meetings")
    return args


def load_corpus(args: argparse.Namespace) -> Corpus:
    backgrounds = (load_recordings(folders, args.cache) for folders in (args.noise, args.music, args.rooms))
    return Corpus(load_voices(args.voices, args.cache) + load_meetings(args.meetings, args.cache), *backgrounds)
