"""Differences between rows, wherever it is sound to test them."""

from collections.abc import Sequence

import numpy as np

from ablatory.files import Json
from ablatory.reporting.layout import Row
from ablatory.stats import Scores, contrast, holm

ALPHA = 0.05
UNTESTED: Json = dict.fromkeys(
    ["delta", "interval", "p", "p_adjusted", "significant", "counts_seeds"]
)

Terms = Sequence[tuple[float, Row]]
"""A weighted sum of rows' means."""


def comparable(rows: Sequence[Row], metric: str) -> bool:
    """Whether all have scores, on the same test set and by the same method."""
    measured = [row.measured(metric) for row in rows]
    records = [record for row in measured for record in row]
    methods = {record.measurements[metric].method for record in records}
    return all(measured) and len(methods) == 1 and all(map(records[0].has_test_of, records))


def compare_pairs(pairs: Sequence[tuple[Row, Row]], metric: str) -> list[Json]:
    """Each second row minus its first."""
    return compare_family([[(-1.0, first), (1.0, second)] for first, second in pairs], metric)


def compare_family(family: Sequence[Terms], metric: str) -> list[Json]:
    """With Holm's correction over all that can be tested."""
    cells = [_compare(terms, metric) for terms in family]
    tested = [cell for cell in cells if cell["p"] is not None]
    for cell, adjusted in zip(tested, holm([cell["p"] for cell in tested]), strict=True):
        cell.update(p_adjusted=adjusted, significant=cell["counts_seeds"] and adjusted < ALPHA)
    return cells


def half_width(cell: Json) -> float:
    low, high = cell["interval"]
    return float(high - low) / 2


def _compare(terms: Terms, metric: str) -> Json:
    if not comparable([row for _, row in terms], metric):
        return dict(UNTESTED)
    found = contrast([(weight, _scores(row, metric)) for weight, row in terms])
    tested = {"delta": found.delta, "interval": list(found.interval), "p": found.p}
    return UNTESTED | tested | {"counts_seeds": found.counts_seeds}


def _scores(row: Row, metric: str) -> Scores:
    records = row.measured(metric)
    return Scores(
        observed=np.array([record.measurements[metric].score for record in records]),
        resampled=np.array([record.resampled(metric) for record in records]),
        is_fixed=row.is_fixed,
    )
