"""Writes the tables, with spectrograms and players for some cases, as one page."""

from html import escape
from pathlib import Path

import numpy as np
import soundfile
from matplotlib import image
from scipy.signal import stft

from ..corpus import Audio
from ..units import RATE, WINDOW
from .robustness import Table

STYLE = (
    "body{font:15px sans-serif;margin:2em}td,th{padding:.2em 1em;text-align:right}th:first-child{text-align:left}"
    "figure{display:inline-block;margin:0 1em 1em 0}img,audio{display:block;width:360px}img{height:180px}"
)


def table_html(title: str, table: Table) -> str:
    head = "".join(f"<th>{escape(name)}" for name in next(iter(table.values())))
    rows = (f"<tr><th>{escape(name)}" + "".join(f"<td>{x:.2f}" for x in row.values()) for name, row in table.items())
    return f"<h2>{escape(title)}</h2><table><tr><th>{head}{''.join(rows)}</table>"


def figure_html(path: Path, caption: str, audio: Audio) -> str:
    soundfile.write(path.with_suffix(".wav"), audio, RATE, "FLOAT")
    decibels = 20 * np.log10(np.abs(stft(audio, nperseg=WINDOW)[2]) + 1e-9)
    image.imsave(path.with_suffix(".png"), decibels, vmin=-90, vmax=-25, cmap="magma", origin="lower")
    return (
        f'<figure>{escape(caption)}<img src="{path.name}.png"><audio controls src="{path.name}.wav"></audio></figure>'
    )


def write_page(folder: Path, tables: dict[str, Table], examples: dict[str, dict[str, Audio]]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    parts = [f"<!doctype html><meta charset=utf-8><title>Earmark's evaluation</title><style>{STYLE}</style>"]
    parts += [table_html(title, table) for title, table in tables.items()]
    for number, (title, sounds) in enumerate(examples.items()):
        parts.append(f"<h2>{escape(title)}</h2>")
        parts += [figure_html(folder / f"{number}-{name}", name, audio) for name, audio in sounds.items()]
    page = folder / "index.html"
    page.write_text("\n".join(parts), encoding="utf-8")
    return page
