"""Differences between rows, wherever it is sound to test them."""

from collections.abc import Sequence

import numpy as np

from ablatory.files import Json
from ablatory.reporting.doubts import Doubts, Terms
from ablatory.reporting.families import families
from ablatory.reporting.layout import Layout, Row
from ablatory.stats import Family, Scores, contrast, expected_half_width, holm

ALPHA = 0.05
FEWEST_SENTENCES = 10
"""Resampling a smaller test set says next to nothing of its noise."""
UNTESTED: Json = dict.fromkeys(
    ["delta", "interval", "p", "p_adjusted", "significant", "counts_seeds", "paired", "withheld"]
)


def comparable(rows: Sequence[Row], metric: str) -> bool:
    """Whether all have scores, on the same test set and by the same method."""
    measured = [row.measured(metric) for row in rows]
    records = [record for row in measured for record in row]
    methods = {record.measurements[metric].method for record in records}
    return all(measured) and len(methods) == 1 and all(map(records[0].has_test_of, records))


def difference_of(first: Row, second: Row) -> Terms:
    return [(-1.0, first), (1.0, second)]


def compare(sums: Sequence[Terms], metric: str, layout: Layout) -> list[Json]:
    """Test each sum, with Holm's correction over all that can be tested."""
    cells, doubts = [_test(terms, metric) for terms in sums], Doubts(layout, metric)
    tested = [(cell, terms) for cell, terms in zip(cells, sums, strict=True) if cell["interval"]]
    sign = -1 if layout.lower_is_better(metric) else 1
    for (cell, terms), adjusted in zip(tested, holm([x["p"] for x, _ in tested]), strict=True):
        is_clear = cell["counts_seeds"] and adjusted < ALPHA
        doubt = doubts.about(terms, is_clear * sign * cell["delta"])
        cell.update(p_adjusted=adjusted, significant=is_clear and not doubt)
        cell.update(withheld=doubt and doubt._asdict())
    return cells


def seeds_needed(pair: Sequence[Row], metric: str, half_width: float, most: int) -> int:
    """Return how many seeds would narrow the pair's interval to that, or else `most`."""
    grouped, sentences = _grouped(difference_of(*pair), metric), _sentences(pair[0], metric)
    counts = range(1, most) if sentences >= FEWEST_SENTENCES else []
    enough = (n for n in counts if expected_half_width(grouped, sentences, n) <= half_width)
    return next(enough, most)


def _test(terms: Terms, metric: str) -> Json:
    if not comparable([row for _, row in terms], metric):
        return dict(UNTESTED)
    grouped, sentences = _grouped(terms, metric), _sentences(terms[0][1], metric)
    found = contrast(grouped, sentences)
    cell = UNTESTED | {"delta": found.delta, "counts_seeds": found.counts_seeds}
    if sentences < FEWEST_SENTENCES:
        reason = f"a test needs {FEWEST_SENTENCES} test sentences, and there are {sentences}"
        withheld = {"verdict": "too few sentences", "reason": reason}
        return cell | {"significant": False, "withheld": withheld}
    is_paired = found.counts_seeds and len(grouped) < len(terms)
    return cell | {"interval": list(found.interval), "p": found.p, "paired": is_paired}


def _sentences(row: Row, metric: str) -> int:
    return len(row.measured(metric)[0].measurements[metric].statistics)


def _grouped(terms: Terms, metric: str) -> list[Family]:
    weights = {row.label: weight for weight, row in terms}
    grouped = families([row for _, row in terms])
    return [[(weights[row.label], _scores(row, metric)) for row in rows] for rows in grouped]


def _scores(row: Row, metric: str) -> Scores:
    seeds = [x for x in row.replicates if x.record and metric in x.record.measurements]
    records = row.measured(metric)
    return Scores(
        observed=np.array([record.measurements[metric].score for record in records]),
        resampled=np.array([record.resampled(metric) for record in records]),
        seeds=[each.seed for each in seeds],
        added=[each.seed for each in seeds[2:] if each.is_added],  # a spread takes two
    )
