"""Differences between rows, wherever it is sound to test them."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from ablatory.analysis.documents import Comparison
from ablatory.analysis.doubts import Doubts, Terms
from ablatory.analysis.statistics import (
    MANY_EXAMPLES,
    Family,
    Scores,
    contrast,
    expected_half_width,
    holm,
)
from ablatory.analysis.table import Row, StudyTable, families

ALPHA = 0.05
FEWEST_EXAMPLES = 10
"""Resampling a smaller test set says next to nothing of its noise."""


UNTESTED = cast(Comparison, dict.fromkeys(Comparison.__annotations__))


def comparable(rows: Sequence[Row], metric: str) -> bool:
    """Say whether all have scores, on the same test set and by the same method."""
    measured = [row.measured(metric) for row in rows]
    results = [result for row in measured for result in row]
    methods = {result.measurements[metric].method for result in results}
    return all(measured) and len(methods) == 1 and all(map(results[0].has_test_of, results))


def difference_of(first: Row, second: Row) -> Terms:
    return [(-1.0, first), (1.0, second)]


def compare(sums: Sequence[Terms], metric: str, table: StudyTable) -> list[Comparison]:
    """Test each sum, with Holm's correction over all that can be tested."""
    cells = [_test(terms, metric, table.reporter.example) for terms in sums]
    tested = [(cell, terms) for cell, terms in zip(cells, sums, strict=True) if cell["interval"]]
    adjusted = holm([cast(float, cell["p"]) for cell, _ in tested])
    doubts, sign = (
        Doubts(table, metric),
        {True: -1, False: 1, None: 0}[table.lower_is_better(metric)],
    )
    for (cell, terms), p in zip(tested, adjusted, strict=True):
        is_clear = bool(cell["counts_seeds"]) and p < ALPHA
        doubt = doubts.about(terms, is_clear * sign * (cell["delta"] or 0))
        cell.update({"p_adjusted": p, "significant": is_clear and not doubt, "withheld": doubt})
    return cells


def seeds_needed(pair: Sequence[Row], metric: str, half_width: float, most: int) -> int:
    """Return how many seeds would narrow the pair's interval to that, or else `most`."""
    grouped, examples = (
        _grouped(difference_of(*pair), metric),
        _examples(pair[0], metric) or MANY_EXAMPLES,
    )
    counts = range(1, most) if examples >= FEWEST_EXAMPLES else []
    enough = (n for n in counts if expected_half_width(grouped, examples, n) <= half_width)
    return next(enough, most)


def _test(terms: Terms, metric: str, noun: str) -> Comparison:
    cell = UNTESTED.copy()
    if not comparable([row for _, row in terms], metric):
        return cell
    grouped, examples = _grouped(terms, metric), _examples(terms[0][1], metric)
    found = contrast(grouped, examples or MANY_EXAMPLES)
    cell.update({"delta": found.delta, "counts_seeds": found.counts_seeds, "significant": False})
    if examples is None and found.interval[0] == found.interval[1]:
        if found.counts_seeds:
            cell["withheld"] = {"verdict": "no spread", "reason": "every seed gave the same score"}
    elif examples and examples < FEWEST_EXAMPLES:
        reason = f"a test needs {FEWEST_EXAMPLES} test {noun}s, and there are {examples}"
        cell["withheld"] = {"verdict": f"too few {noun}s", "reason": reason}
    else:
        is_paired = found.counts_seeds and len(grouped) < len(terms)
        cell.update({"interval": list(found.interval), "p": found.p, "paired": is_paired})
    return cell


def _examples(row: Row, metric: str) -> int | None:
    return row.measured(metric)[0].measurements[metric].examples


def _grouped(terms: Terms, metric: str) -> list[Family]:
    weights = {row.label: weight for weight, row in terms}
    grouped = families([row for _, row in terms])
    return [[(weights[row.label], _scores(row, metric)) for row in rows] for rows in grouped]


def _scores(row: Row, metric: str) -> Scores:
    seeds = [x for x in row.replicates if x.result and metric in x.result.measurements]
    results = row.measured(metric)
    return Scores(
        observed=np.array([result.measurements[metric].score for result in results]),
        resampled=np.array([result.measurements[metric].bootstrap for result in results]),
        seeds=[each.seed for each in seeds],
        added=[each.seed for each in seeds[2:] if each.is_added],  # a spread takes two
    )
