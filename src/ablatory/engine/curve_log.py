"""The points that a step has logged, on disk at once, so that a resumed step has them all."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import SupportsFloat

from ablatory.files import write_text
from ablatory.measurement import Point

SPLIT_NAMES = {
    "val": "valid",
    "valid": "valid",
    "validation": "valid",
    "train": "train",
    "test": "test",
}


def point_of(step: int, metrics: Mapping[str, SupportsFloat]) -> Point:
    """Return the finite values as a point, with `val_loss` and its like spelt as `valid/loss`."""
    values = {_with_split(name): float(value) for name, value in metrics.items()}
    return {name: x for name, x in values.items() if math.isfinite(x)} | {"update": step}


def _with_split(name: str) -> str:
    split, *rest = re.split("[_/.]", name, maxsplit=1)
    return f"{SPLIT_NAMES[split]}/{rest[0]}" if rest and split in SPLIT_NAMES else name


class CurveLog:
    """A line of JSON for each call of `log`. Lines of one update make one point."""

    def __init__(self, folder: Path) -> None:
        self.file = folder / "points.jsonl"

    def add(self, point: Point) -> None:
        with self.file.open("a") as lines:
            lines.write(json.dumps(point) + "\n")

    def replace(self, points: Iterable[Point]) -> None:
        write_text(self.file, "".join(json.dumps(point) + "\n" for point in points))

    def read(self) -> dict[int, Point]:
        """Return the points by update. One without a time takes that of the line before."""
        points: dict[int, Point] = {}
        seconds = 0.0
        for line in self.file.read_bytes().splitlines() if self.file.exists() else ():
            with suppress(ValueError):  # a power cut may tear a line
                update = (point := json.loads(line))["update"]
                points[update] = {"seconds": seconds} | points.get(update, {}) | point
                seconds = points[update]["seconds"]
        return points
