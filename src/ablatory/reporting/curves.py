"""Which validation score a report follows through training, and its course."""

from typing import NamedTuple

import numpy as np

from ablatory.files import Json
from ablatory.metrics.formulas import Array
from ablatory.reporting.layout import Layout, Row


class Panel(NamedTuple):
    column: str | None
    score: str
    curves: dict[str, Array]
    """By line: (seeds, validations, 3) updates, seconds and scores."""


def curve_panels(layout: Layout) -> list[Panel]:
    found = (curve_panel(rows, layout.metric) for rows in layout.columns.values())
    return [panel for panel in found if panel]


def curve_panel(rows: list[Row], metric: str) -> Panel | None:
    """A column's: of the leading metric if training watched it, or else of what it did watch."""
    trained: dict[str, list[list[Json]]] = {}
    for row in rows:
        if (seeds := _validations(row)) and seeds not in trained.values():
            trained[row.line] = seeds
    watched = [list(seed[0]) for seeds in trained.values() for seed in seeds]
    if not any(len(seed) > 1 for seeds in trained.values() for seed in seeds):
        return None
    wanted = [f"valid/{metric}", *(x for x in watched[0] if x.startswith("valid/"))]
    shared = (x for x in wanted if all(x in keys for keys in watched))
    key = next((x for x in shared if x != "valid/loss"), "valid/loss")
    curves = {
        line: np.array(
            [
                [(at["update"], at.get("seconds", np.nan), at[key]) for at in same_place]
                for same_place in zip(*seeds, strict=False)  # until the first seed stopped
            ]
        ).swapaxes(0, 1)
        for line, seeds in trained.items()
    }
    return Panel(rows[0].column, key.removeprefix("valid/"), curves)


def _validations(row: Row) -> list[list[Json]]:
    return [[point for point in run["curve"] if "valid/loss" in point] for run in row.runs]
