"""Differences between rows, wherever it is sound to test them."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import cast

import numpy as np

from ablatory.analysis.documents import SCREENING, Comparison
from ablatory.analysis.doubts import Doubts, Terms
from ablatory.analysis.statistics import (
    MANY_EXAMPLES,
    Family,
    Scores,
    SeedNoise,
    contrast,
    expected_half_width,
    holm,
    leftover_noise,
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


def compare(
    sums: Sequence[Terms], metric: str, table: StudyTable, noises: Sequence[SeedNoise | None] = ()
) -> list[Comparison]:
    """Test each sum, with Holm's correction over all that can be tested.

    `noises` has for each the seeds' noise, if that is not to come from its own rows.
    """
    margin = table.margin if metric == table.metric else None
    cells = [
        _test(terms, metric, table.reporter.example, margin, noise)
        for terms, noise in zip_longest(sums, noises)
    ]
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
    bounded = [(cell, terms) for cell, terms in tested if cell["p_equivalent"] is not None]
    adjusted = holm([cast(float, cell["p_equivalent"]) for cell, _ in bounded])
    for (cell, terms), p in zip(bounded, adjusted, strict=True):
        is_clear = bool(cell["counts_seeds"]) and p < ALPHA
        cell.update({"p_equivalent": p, "equivalent": is_clear and not doubts.about(terms, 0)})
    return cells


def leaders(table: StudyTable, metric: str, tests: Sequence[Comparison]) -> set[str]:
    """Return the labels of each column's best row, and of those that cannot be told from it.

    A row below one that can be told from it is left out, however noisy it is. `tests` are those
    of `table.pairs`, and a pair among them keeps its result.
    """
    if (is_lower := table.lower_is_better(metric)) is None or table.design == SCREENING:
        return set()
    known = {
        frozenset(x.label for x in pair): t for pair, t in zip(table.pairs, tests, strict=True)
    }
    found: set[str] = set()
    for rows in table.columns.values():
        rivals = [row for row in rows if comparable([rows[0], row], metric)]
        means = {x.label: _scores(x, metric).observed.mean() * (-1) ** is_lower for x in rivals}
        if len(rivals) < 2:
            continue
        best = max(rivals, key=lambda row: means[row.label])
        pairs = {frozenset([best.label, x.label]): x for x in rivals if x is not best}
        new = {
            pair: _test(difference_of(best, row), metric, "")
            for pair, row in pairs.items()
            if pair not in known
        }
        tested = [cell for cell in new.values() if cell["interval"]]
        for cell, p in zip(tested, holm([x["p"] or 0 for x in tested]), strict=True):
            cell["p_adjusted"] = p
        cells = {row.label: known.get(pair) or new[pair] for pair, row in pairs.items()}
        levels = {
            x: t["p_adjusted"] or 0
            for x, t in cells.items()
            if t["counts_seeds"] and t["interval"] and not t["withheld"]
        }
        beaten = max((means[x] for x, p in levels.items() if p < ALPHA), default=-np.inf)
        found |= {best.label, *(x for x in levels if means[x] > beaten)} if levels else set()
    return found


def screening_noise(effects: Sequence[Terms], metric: str) -> SeedNoise | None:
    """Return the seeds' noise in each of a screening's effects, unless its rows have a spread."""
    rows = [row for _, row in effects[0]]
    if all(len(row.measured(metric)) > 1 for row in rows):
        return None
    weights = np.array([[weight for weight, _ in terms] for terms in effects])
    return leftover_noise([_scores(row, metric) for row in rows], weights)


def seeds_needed(pair: Sequence[Row], metric: str, half_width: float, most: int) -> int:
    """Return how many seeds would narrow the pair's interval to that, or else `most`."""
    grouped, examples = (
        _grouped(difference_of(*pair), metric),
        _examples(pair[0], metric) or MANY_EXAMPLES,
    )
    counts = range(1, most) if examples >= FEWEST_EXAMPLES else []
    enough = (n for n in counts if expected_half_width(grouped, examples, n) <= half_width)
    return next(enough, most)


def _test(
    terms: Terms,
    metric: str,
    noun: str,
    margin: float | None = None,
    noise: SeedNoise | None = None,
) -> Comparison:
    cell = UNTESTED.copy()
    if not comparable([row for _, row in terms], metric):
        return cell
    grouped, examples = _grouped(terms, metric), _examples(terms[0][1], metric)
    found = contrast(grouped, examples or MANY_EXAMPLES, margin, noise)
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
        cell["p_equivalent"] = found.p_within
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
