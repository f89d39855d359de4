"""What a full grid or a screening says of each factor alone, and of each two together."""

from collections.abc import Iterator
from itertools import chain, combinations, product
from math import prod
from statistics import fmean
from typing import cast

import numpy as np

from ablatory.analysis.comparisons import comparable, compare, screening_noise
from ablatory.analysis.documents import SCREENING, Interaction, InteractionTest, MainEffect
from ablatory.analysis.doubts import Terms
from ablatory.analysis.table import Row, StudyTable

Levels = dict[str, list[str]]


def main_effects(table: StudyTable) -> list[MainEffect]:
    """Test each level against its factor's first, averaged over the levels of the other factors."""
    named, sums, noises = [], [], []
    for column, rows, levels in _grids(table):
        own = []
        for factor, (first, *others) in levels.items():
            for level in others:
                own.append(_terms(rows, levels, {factor: level}))
                name = {"column": column, "factor": factor, "level": level, "against": first}
                named.append(name | {"aliases": list(_aliases(factor, rows, levels))})
        noise = screening_noise(own, table.metric) if table.design == SCREENING else None
        sums += own
        noises += [noise] * len(own)
    tested = compare(sums, table.metric, table, noises)
    return [cast(MainEffect, {**name, **cell}) for name, cell in zip(named, tested, strict=True)]


def interactions(table: StudyTable) -> list[Interaction]:
    """Give the mean at each two factors' levels, its excess over the main effects, and tests."""
    found: list[Interaction] = []
    places, sums = [], []
    for column, rows, levels in _grids(table) if table.design != SCREENING else ():
        for down, across in combinations(levels, 2):
            cells = product(levels[down], levels[across])
            means = np.array([_mean(rows, {down: x, across: y}, table.metric) for x, y in cells])
            means = means.reshape(len(levels[down]), -1)
            additive = means.mean(1, keepdims=True) + means.mean(0) - means.mean()
            found.append(
                {
                    "column": column,
                    "factors": [down, across],
                    "levels": [levels[down], levels[across]],
                    "means": means.tolist(),
                    "excess": (means - additive).round(10).tolist(),
                    "tests": [],
                }
            )
            for one, other in product(levels[down][1:], levels[across][1:]):
                places.append((found[-1]["tests"], [one, other]))
                sums.append(_terms(rows, levels, {down: one, across: other}))
    for (tests, pair), cell in zip(places, compare(sums, table.metric, table), strict=True):
        tests.append(cast(InteractionTest, {"levels": pair, **cell}))
    return found


def _terms(rows: list[Row], levels: Levels, at: dict[str, str]) -> Terms:
    """Weigh the rows for a difference from each factor's first level to that one, in turn."""
    share = prod(len(levels[factor]) for factor in at) / len(rows)
    signs = [
        prod(
            {levels[factor][0]: -1, level: 1}.get(row.levels[factor], 0)
            for factor, level in at.items()
        )
        for row in rows
    ]
    return [(sign * share, row) for sign, row in zip(signs, rows, strict=True) if sign]


def _aliases(factor: str, rows: list[Row], levels: Levels) -> Iterator[str]:
    if len(rows) == prod(map(len, levels.values())):
        return
    signs = {x: np.array([(-1) ** (row.levels[x] == levels[x][0]) for row in rows]) for x in levels}
    others = [x for x in levels if x != factor]
    for some in (*combinations(others, 2), *combinations(others, 3)):
        if abs(prod(signs[x] for x in some) @ signs[factor]) == len(rows):
            yield " × ".join(some)


def _grids(table: StudyTable) -> list[tuple[str | None, list[Row], Levels]]:
    """Return the columns in which every planned combination of two or more factors has a score."""
    grids = []
    for column, everyone in table.columns.items():
        rows = [row for row in everyone if row.levels]
        factors = dict.fromkeys(factor for row in rows for factor in row.levels)
        levels = {x: list(dict.fromkeys(row.levels.get(x, "") for row in rows)) for x in factors}
        levels = {factor: values for factor, values in levels.items() if len(values) > 1}
        points = {tuple(row.levels.get(factor) for factor in levels) for row in rows}
        is_full = len(rows) == len(points) == prod(map(len, levels.values()))
        is_planned = table.design == SCREENING or (is_full and "" not in chain(*levels.values()))
        if len(levels) > 1 and is_planned and comparable(rows, table.metric):
            grids.append((column, rows, levels))
    return grids


def _mean(rows: list[Row], at: dict[str, str], metric: str) -> float:
    chosen = [row for row in rows if at.items() <= row.levels.items()]
    return fmean(
        fmean(x.measurements[metric].score for x in row.measured(metric)) for row in chosen
    )
