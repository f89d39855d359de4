"""The points that a step has logged, on disk at once, so that a resumed step has them all."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ablatory.files import write_text
from ablatory.measurement import Point


class CurveLog:
    """A line of JSON for each call of `log`. Lines of one update make one point."""

    def __init__(self, folder: Path) -> None:
        self.file = folder / "points.jsonl"

    def add(self, point: Point) -> None:
        with self.file.open("a") as lines:
            lines.write(json.dumps(point) + "\n")

    def replace(self, points: Iterable[Point]) -> None:
        self.file.parent.mkdir(parents=True, exist_ok=True)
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
