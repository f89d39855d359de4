"""Which validation score a report follows through training, and its course."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ablatory.analysis.table import Row, StudyTable
from ablatory.measurement import Array, Point

LOSSES = ("valid/loss", "train/loss", "loss")


class Panel(NamedTuple):
    title: str | None
    score: str
    """The label of its axis."""
    curves: dict[str, Array]
    """By line: (seeds, points, 3) updates, seconds and scores."""


def curve_panels(table: StudyTable) -> list[Panel]:
    """Return a panel for each column, or for each kind of loss where its rows share no score."""
    panels = []
    for column, everyone in table.columns.items():
        rows: list[Row] = []
        for row in (row for row in everyone if row.runs and all(x.curve for x in row.runs)):
            if all([x.curve for x in row.runs] != [x.curve for x in other.runs] for other in rows):
                rows.append(row)
        key = _shared_key(rows, table.metric)
        if not key or not any(len(seed) > 1 for row in rows for seed in course(row, key)):
            continue
        alike = defaultdict(list)
        for row in rows:
            alike[table.reporter.kind_of_loss(row) if key in LOSSES else None].append(row)
        for loss, some in alike.items():
            title = ": ".join(filter(None, [column, loss])) if len(alike) > 1 else column
            curves = {row.line: _curve(row, key) for row in some}
            panels.append(Panel(title, _label(key, table), curves))
    return panels


def shared_score(rows: Sequence[Row], table: StudyTable) -> str | None:
    """Return the leading metric if all were validated in it, or else a score that compares."""
    split, _, name = (_shared_key(rows, table.metric) or "").partition("/")
    is_mixed = name == "loss" and len(set(map(table.reporter.kind_of_loss, rows))) > 1
    return name if split == "valid" and not is_mixed else None


def course(row: Row, key: str) -> list[list[Point]]:
    """Return each seed's points that have that key."""
    return [[point for point in run.curve if key in point] for run in row.runs]


def _shared_key(rows: Sequence[Row], metric: str) -> str | None:
    logged = [dict.fromkeys(chain(*run.curve)) for row in rows for run in row.runs]
    others = [x for x in chain(*logged[:1]) if x.startswith("valid/") and x not in LOSSES]
    keys = (f"valid/{metric}", metric, *others, *LOSSES) if logged else ()
    return next((key for key in keys if all(key in each for each in logged)), None)


def _label(key: str, table: StudyTable) -> str:
    split, _, name = key.rpartition("/")
    arrow = " ↓" * bool(table.lower_is_better(name) and name != "loss")
    whose = {"valid": "Validation", "train": "Training"}.get(split, "Logged")
    return f"{whose} {table.reporter.title(name)}{arrow}"


def _curve(row: Row, key: str) -> Array:
    points = [
        [(at["update"], at.get("seconds", np.nan), at[key]) for at in same_place]
        for same_place in zip(*course(row, key), strict=False)  # until the first seed stopped
    ]
    return np.array(points).swapaxes(0, 1)
