"""Whether longer training might reverse the order of two rows."""

import math
from collections.abc import Iterator
from statistics import fmean, variance

from ablatory.analysis.curves import course, shared_score
from ablatory.analysis.table import Row, StudyTable

EARLIER = 0.7
"""The share of training after which a row's gain counts as late."""
STANDARD_ERRORS = 2


def orders_in_doubt(table: StudyTable) -> Iterator[str]:
    """Name the rows that would overtake if they gained on their rivals as much again."""
    for pair in table.pairs:
        score = shared_score(pair, table) if all(row.runs for row in pair) else None
        if not score or (is_lower := table.lower_is_better(score)) is None:
            continue
        if not all(has_course(row, f"valid/{score}") for row in pair):
            continue
        sign = -1 if is_lower else 1
        behind, ahead = sorted(pair, key=lambda row: sign * _final(row, score))
        gap = sign * (_final(ahead, score) - _final(behind, score))
        gains = [_late_gains(row, score) for row in (behind, ahead)]
        closed = sign * (fmean(gains[0]) - fmean(gains[1]))
        noise = math.sqrt(sum(variance(each) / len(each) for each in gains if len(each) > 1))
        if closed > max(gap, STANDARD_ERRORS * noise):
            yield (
                f"'{behind.label}' was still catching up with '{ahead.label}' when training "
                f"stopped: the gap in validation {table.reporter.title(score)} had shrunk from "
                f"{gap + closed:.3g} to {gap:.3g}. Longer training may change their order."
            )


def has_course(row: Row, key: str) -> bool:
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
