"""Self-contained HTML pages, from what `inspect` returns."""

from base64 import b64encode
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ablatory.files import Json, write_json, write_text
from ablatory.recipes.seq2seq.inspection import head_cells, head_plots
from ablatory.reports.formats.html import embedded, templates
from ablatory.reports.owned import OwnedFiles
from ablatory.text.points.lines import parse_numbers
from ablatory.text.tokenizer import SPACE

SIDE, MARGIN = 400, 20
FIGURES = {"convex_hull": "Hull", "delaunay": "Triangles", "tsp": "Tour"}

Edge = tuple[int, int]
TEMPLATES = Path(__file__).with_name("templates")
WEIGHT_STEPS = 10_000


@dataclass(frozen=True)
class Plane:
    title: str
    points: list[list[float]]
    output: list[Edge] | None
    """None if the output names a point that is not there."""
    reference: list[Edge] | None
    directed: bool
    side: int = SIDE


def lay_out(sentence: Json) -> Plane:
    """Both axes have one scale, so that lengths and angles are true, and y points up."""
    points, task = np.array(sentence["points"]), sentence["task"]
    centred = (points - (points.min(0) + points.max(0)) / 2) / (np.ptp(points, axis=0).max() or 1)
    placed = SIDE / 2 + centred * [1, -1] * (SIDE - 2 * MARGIN)
    output, reference = (
        _edges(sentence[key] or "", len(points), task) for key in ("output", "reference")
    )
    return Plane(FIGURES[task], placed.round(1).tolist(), output, reference, task != "delaunay")


def _edges(answer: str, count: int, task: str) -> list[Edge] | None:
    """Return the answer's edges as written, so that an open polygon stays open."""
    if (numbers := parse_numbers(answer, count)) is None:
        return None
    if task != "delaunay":
        return [(start, end) for start, end in pairwise(numbers) if start != end]
    triangles = [sorted(numbers[at : at + 3]) for at in range(0, len(numbers) - 2, 3)]
    sides = {edge for a, b, c in triangles for edge in ((a, b), (b, c), (a, c))}
    return sorted((start, end) for start, end in sides if start != end)


def write_sentence(result: Json, folder: Path, stem: str) -> Path:
    sentence = result["sentence"]
    maps = [
        each
        | {axis: list(map(_legible, each[axis])) for axis in ("queries", "keys")}
        | {"weights": _packed(each["weights"])}
        for each in sentence["attention"]
    ]
    with OwnedFiles(folder).staging(keep_edits=True) as scratch:
        _write(
            scratch / f"{stem}.html",
            "sentence.html",
            result,
            maps=maps,
            steps=WEIGHT_STEPS,
            plane=lay_out(sentence) if sentence["points"] else None,
        )
    return folder / f"{stem}.html"


def write_heads(result: Json, folder: Path, stem: str) -> Path:
    """Write the page with its numbers and figures. None holds any of the corpus's text."""
    heads = result["heads"]
    with OwnedFiles(folder).staging(keep_edits=True) as scratch:
        write_json(scratch / f"{stem}.json", result | {"sentence": None})
        figures = {name: embedded(x) for name, x in head_plots.draw(heads, scratch, stem).items()}
        _write(scratch / f"{stem}.html", "heads.html", result, figures=figures, cells=head_cells)
    return folder / f"{stem}.html"


def _write(path: Path, template: str, result: Json, **values: Any) -> None:
    page = templates(TEMPLATES).get_template(template)
    write_text(path, page.render(result, legible=_legible, **values))


def _legible(piece: str) -> str:
    """SentencePiece's mark for a space would run into the label below it."""
    return piece.replace(SPACE, "·")


def _packed(weights: list[Any]) -> str:
    """Two bytes for each weight: a long source has millions of them."""
    steps = np.rint(np.array(weights).clip(0, 1) * WEIGHT_STEPS)
    return b64encode(steps.astype("<u2").tobytes()).decode()
