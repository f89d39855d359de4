"""Validation scores during training, by update and by time."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ablatory.files import Json
from ablatory.metrics.formulas import Array
from ablatory.reporting.cells import title
from ablatory.reporting.figures import figure
from ablatory.reporting.layout import Layout, Row
from ablatory.reporting.plots.panels import add_legend, height_of, looks, name_panel, stack

MOST_MARKS = 8


class Panel(NamedTuple):
    column: str | None
    score: str
    curves: dict[str, Array]
    """By line: (seeds, validations, 3) updates, seconds and scores."""


def panels(layout: Layout, metric: str) -> list[Panel]:
    """Of the leading metric if training watched it, or else of the one that it did watch."""
    found = []
    for column, rows in layout.columns.items():
        trained: dict[str, list[list[Json]]] = {}
        for row in rows:
            if (seeds := _validations(row)) and seeds not in trained.values():
                trained[row.line] = seeds
        watched = [list(seed[0]) for seeds in trained.values() for seed in seeds]
        if not any(len(seed) > 1 for seeds in trained.values() for seed in seeds):
            continue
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
        found.append(Panel(column, key.removeprefix("valid/"), curves))
    return found


def draw(found: list[Panel], results: Json, path: Path) -> None:
    styles, heights = looks(results), [2.6] * len(found)
    with figure(path, 6, height_of(heights)) as drawn:
        for pair, panel in zip(stack(drawn, heights, 2, sharey="row"), found, strict=True):
            marks = {}
            for line, curve in panel.curves.items():
                scores, style = curve[..., 2], styles[line]
                style = style | {
                    "markevery": -(-scores.shape[1] // MOST_MARKS),
                    "fillstyle": "none",
                }
                for axes, places in zip(pair, curve[..., :2].mean(0).T, strict=True):
                    [marks[line]] = axes.plot(places, scores.mean(0), **style)
                    band = {"color": style["color"], "alpha": 0.15, "linewidth": 0}
                    axes.fill_between(places, scores.min(0), scores.max(0), **band)
            pair[0].set(xlabel="Updates", ylabel=f"Validation {title(panel.score)}")
            pair[1].set(xlabel="Seconds of training")
            name_panel(pair[0], panel.column)
            add_legend(pair[1], marks)


def _validations(row: Row) -> list[list[Json]]:
    return [[point for point in run["curve"] if "valid/loss" in point] for run in row.runs]
