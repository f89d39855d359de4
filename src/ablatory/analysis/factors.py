"""What a full grid says of each factor alone, and of each two together."""

from itertools import combinations
from math import prod
from statistics import fmean
from typing import cast

import numpy as np

from ablatory.analysis.comparisons import comparable, compare
from ablatory.analysis.documents import Interaction, MainEffect
from ablatory.analysis.table import Row, StudyTable

Levels = dict[str, list[str]]


def main_effects(table: StudyTable) -> list[MainEffect]:
    """Test each level against its factor's first, averaged over the levels of the other factors."""
    named, family = [], []
    for column, rows, levels in _grids(table):
        for factor, (first, *others) in levels.items():
            for level in others:
                sides = {first: -1, level: 1}
                share = len(levels[factor]) / len(rows)
                chosen = [row for row in rows if row.levels[factor] in sides]
                family.append([(sides[row.levels[factor]] * share, row) for row in chosen])
                named.append({"column": column, "factor": factor, "level": level, "against": first})
    tested = compare(family, table.metric, table)
    return [cast(MainEffect, {**name, **cell}) for name, cell in zip(named, tested, strict=True)]


def interactions(table: StudyTable) -> list[Interaction]:
    """Give the mean at each two factors' levels, and its excess over what main effects give."""
    found: list[Interaction] = []
    for column, rows, levels in _grids(table):
        for down, across in combinations(levels, 2):
            means = np.array(
                [
                    [
                        _mean(rows, {down: one, across: other}, table.metric)
                        for other in levels[across]
                    ]
                    for one in levels[down]
                ]
            )
            additive = means.mean(1, keepdims=True) + means.mean(0) - means.mean()
            found.append(
                {
                    "column": column,
                    "factors": [down, across],
                    "levels": [levels[down], levels[across]],
                    "means": means.tolist(),
                    "excess": (means - additive).round(10).tolist(),
                }
            )
    return found


def _grids(table: StudyTable) -> list[tuple[str | None, list[Row], Levels]]:
    """Return the columns in which every combination of two or more factors has a score."""
    grids = []
    for column, everyone in table.columns.items():
        rows = [row for row in everyone if row.levels]
        factors = rows[0].levels if rows else {}
        levels = {x: list(dict.fromkeys(row.levels.get(x, "") for row in rows)) for x in factors}
        levels = {factor: values for factor, values in levels.items() if len(values) > 1}
        points = {tuple(row.levels.get(factor) for factor in levels) for row in rows}
        is_full = len(rows) == len(points) == prod(map(len, levels.values()))
        if len(levels) > 1 and is_full and comparable(rows, table.metric):
            grids.append((column, rows, levels))
    return grids


def _mean(rows: list[Row], at: dict[str, str], metric: str) -> float:
    chosen = [row for row in rows if at.items() <= row.levels.items()]
    return fmean(
        fmean(x.measurements[metric].score for x in row.measured(metric)) for row in chosen
    )
