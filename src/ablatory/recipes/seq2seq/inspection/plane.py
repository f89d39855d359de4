"""Where a set of points and the answers about them stand in a drawing."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ablatory.files import Json
from ablatory.text.points.lines import parse_numbers

SIDE, MARGIN = 400, 20
FIGURES = {"convex_hull": "Hull", "delaunay": "Triangles", "tsp": "Tour"}

Edge = tuple[int, int]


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
    """As written: a polygon that the model left open stays open."""
    if (numbers := parse_numbers(answer, count)) is None:
        return None
    if task != "delaunay":
        return [(start, end) for start, end in pairwise(numbers) if start != end]
    triangles = [sorted(numbers[at : at + 3]) for at in range(0, len(numbers) - 2, 3)]
    sides = {edge for a, b, c in triangles for edge in ((a, b), (b, c), (a, c))}
    return sorted((start, end) for start, end in sides if start != end)
