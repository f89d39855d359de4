"""Rows that differ in one number alone, and so lie on a curve."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ablatory.analysis.table import Row, StudyTable


class Series(NamedTuple):
    key: str
    column: str | None
    others: tuple[str, ...]
    """The settings that its rows share, and that some other row lacks."""
    points: list[tuple[float, Row]]


def series_of(table: StudyTable) -> Iterator[Series]:
    """Yield each set of two or more rows with scores, in the order of the number."""
    for column, everyone in table.columns.items():
        rows = [row for row in everyone if row.measured(table.metric) and not row.is_fixed]
        words = {row.label: _words(row) for row in rows}
        common = set.intersection(*map(set, words.values())) if rows else set()
        own = {label: [x for x in each if x not in common] for label, each in words.items()}
        for key in dict.fromkeys(_key(word) for each in own.values() for word in each):
            lines: defaultdict[tuple[str, ...], dict[float, Row]] = defaultdict(dict)
            for row in rows:
                number = _number(table.reporter.setting(row, key))
                if number or (number == 0 and key not in table.reporter.off_at_zero):
                    others = tuple(sorted(x for x in own[row.label] if _key(x) != key))
                    lines[others].setdefault(number, row)
            for others, points in lines.items():
                if len(points) > 1:
                    yield Series(key, column, others, sorted(points.items()))


def _words(row: Row) -> list[str]:
    """Return its overrides, without those that were chosen for it."""
    chosen = {row.matched, *(row.tuned["chosen"] if row.tuned else [])}
    return [x for x in row.overrides or row.levels.values() if x not in chosen]


def _key(word: str) -> str:
    return word.partition("=")[0].lstrip("+")


def _number(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None
