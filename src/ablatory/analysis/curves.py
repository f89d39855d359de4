"""Runs' scores during training, and whether longer training might reverse two rows."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from statistics import fmean, variance
from typing import NamedTuple

import numpy as np

from ablatory.analysis.table import Row, StudyTable
from ablatory.measurement import Array, Point

LOSSES = ("valid/loss", "train/loss", "loss")
EARLIER = 0.7
"""The share of training after which a row's gain counts as late."""
STANDARD_ERRORS = 2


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


def orders_in_doubt(table: StudyTable) -> Iterator[str]:
    """Name the rows that would overtake if they gained on their rivals as much again."""
    clauses = []
    for pair in table.pairs:
        score = shared_score(pair, table) if all(row.runs for row in pair) else None
        if not score or (is_lower := table.lower_is_better(score)) is None:
            continue
        if not all(has_trend(row, f"valid/{score}") for row in pair):
            continue
        sign = -1 if is_lower else 1
        behind, ahead = sorted(pair, key=lambda row: sign * _final(row, score))
        gap = sign * (_final(ahead, score) - _final(behind, score))
        gains = [_late_gains(row, score) for row in (behind, ahead)]
        closed = sign * (fmean(gains[0]) - fmean(gains[1]))
        noise = math.sqrt(sum(variance(each) / len(each) for each in gains if len(each) > 1))
        if closed > max(gap, STANDARD_ERRORS * noise):
            clauses.append(
                f"'{behind.label}' was still catching up with '{ahead.label}' (the gap in "
                f"validation {table.reporter.title(score)} had shrunk from "
                f"{gap + closed:.3g} to {gap:.3g})"
            )
    if clauses:
        yield f"When training stopped, {'; '.join(clauses)}. Longer training may change the order."


def has_trend(row: Row, key: str) -> bool:
    """Say whether each of its runs was validated early enough to show a trend."""
    return all(len(x) > 1 and x[0]["update"] <= EARLIER * x[-1]["update"] for x in course(row, key))


def _final(row: Row, score: str) -> float:
    curves = zip(row.runs, course(row, f"valid/{score}"), strict=True)
    return fmean(run.valid.get(score, seed[-1][f"valid/{score}"]) for run, seed in curves)


def _late_gains(row: Row, score: str) -> list[float]:
    gains = []
    for *before, last in course(row, f"valid/{score}"):
        earlier = [point for point in before if point["update"] <= EARLIER * last["update"]][-1]
        gains.append(last[f"valid/{score}"] - earlier[f"valid/{score}"])
    return gains
