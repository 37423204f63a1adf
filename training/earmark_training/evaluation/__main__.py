"""Scores a model through the `earmark` command, prints the tables, and writes them as a page with examples."""

import argparse
from pathlib import Path

import numpy as np

from ..corpus import DEFAULT_CACHE, Audio, Corpus, load_recordings, load_voices
from .bleed import faint_voices
from .cases import SCENES, cases
from .command import Earmark
from .conversation import meetings
from .measures import Judges, si_sdr
from .page import write_page
from .robustness import Table, conditions, long_streams

PARTS = ("measures", "conditions", "streams", "bleed", "meetings")


def measures(earmark: Earmark, corpus: Corpus, count: int, examples: dict[str, dict[str, Audio]]) -> Table:
    """Also adds each scene's typical and two worst cases to `examples`."""
    judges, table = Judges(), {}
    for scene in SCENES:
        results = [(case, earmark(case.mixture, case.enrollment)) for case in cases(corpus, scene, count)]
        for side, pairs in (("input", [(case, case.mixture) for case, _ in results]), ("output", results)):
            scores = [judges.score(audio, case.target) for case, audio in pairs]
            table[f"{scene.capitalize()}, {side}"] = {
                name: float(np.mean([each[name] for each in scores])) for name in scores[0]
            }
        gains = [si_sdr(output, case.target) - si_sdr(case.mixture, case.target) for case, output in results]
        for title, index in zip(
            ("typical", "worst", "second worst"), np.argsort(gains)[[count // 2, 0, 1]], strict=True
        ):
            case, output = results[index]
            sounds = {"mixture": case.mixture, "output": output, "target": case.target, "enrollment": case.enrollment}
            examples[f"{scene.capitalize()}, {title}: {gains[index]:+.1f} dB"] = sounds
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("corpus", type=Path, help="a folder with speech/dev, noise/dev, rooms/dev and conversation/dev")
    add("--weights", type=Path, help="a checkpoint to score instead of the built-in weights")
    add("--command", type=Path, default=Path("target/release/earmark"), help="the program")
    add("--output", type=Path, default=Path("target/evaluation"), help="the folder for the page")
    add("--count", type=int, default=12, help="cases per scene and stream; conditions take 5 times as many, bleed 10")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to score")
    args = parser.parse_args()
    noises, rooms = (load_recordings([args.corpus / name / "dev"], DEFAULT_CACHE) for name in ("noise", "rooms"))
    corpus = Corpus(load_voices([args.corpus / "speech/dev"], DEFAULT_CACHE), noises, [], rooms)
    earmark = Earmark(args.command, args.weights)
    examples: dict[str, dict[str, Audio]] = {}
    parts = {
        "measures": lambda: measures(earmark, corpus, args.count, examples),
        "conditions": lambda: conditions(earmark, corpus, 5 * args.count),
        "streams": lambda: long_streams(earmark, corpus, args.count),
        "bleed": lambda: faint_voices(earmark, corpus, 10 * args.count),
        "meetings": lambda: meetings(earmark, corpus, args.corpus / "conversation/dev"),
    }
    tables = {}
    for part in args.parts:
        tables[part.capitalize()] = table = parts[part]()
        for name, row in table.items():
            print(f"{name}: " + "; ".join(f"{column} {value:.2f}" for column, value in row.items()), flush=True)
    print(f"Wrote {write_page(args.output, tables, examples)}")


if __name__ == "__main__":
    main()
