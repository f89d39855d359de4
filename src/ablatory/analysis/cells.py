"""How numbers are written, the same in every format."""

import math
from collections.abc import Sequence
from typing import Self

from ablatory.analysis.documents import Comparison, Score, Spread, Summary, Wording

NOTHING = "–"
USUAL_DIGITS, MOST_DIGITS = 2, 8


class Cell(str):
    """A cell's text, with the number to sort it by, and whether it is among the best."""

    value: float | None
    best: bool

    def __new__(cls, text: str, value: float | None = None, best: bool = False) -> "Cell":
        cell = super().__new__(cls, text)
        cell.value, cell.best = value, best
        return cell


class GroupName(str):
    """The first cell of a line that begins a group of rows. It may stand alone in its line."""

    is_group = True


Grid = list[list[str]]
"""The header, then the rows."""


def number(value: float | None, digits: int = USUAL_DIGITS) -> Cell:
    return Cell(NOTHING if value is None else _with_minus(f"{value:z.{digits}f}"), value)


def _with_minus(text: str) -> str:
    return "−" + text[1:] if text.startswith("-") else text


def millions(parameters: int | None) -> Cell:
    if parameters is not None and parameters < 100_000:  # which would round to nearly nothing
        return Cell(f"{parameters:,}", parameters)
    return Cell(NOTHING if parameters is None else f"{parameters / 1e6:.2f} M", parameters)


def brief(value: float | None, in_percent: bool) -> Cell:
    """Write a score that stands in no table, and so has no scale."""
    is_large = value is None or in_percent or abs(value) >= 100
    return number(value) if is_large else Cell(_with_minus(f"{value:z#.4g}"), value)


def half_width(cell: Comparison) -> float:
    low, high = cell["interval"] or (0, 0)
    return (high - low) / 2


def p_value(cell: Comparison) -> Cell:
    if (p := cell["p_adjusted"]) is None:
        return Cell(NOTHING + mark(cell))
    return Cell(("<0.001" if p < 0.001 else f"{p:.3f}") + mark(cell), p)


def mark(cell: Comparison) -> str:
    if cell["counts_seeds"] is False:
        return " †"
    if cell["equivalent"]:
        return " *≈" if cell["significant"] else " ≈"
    return " *" if cell["significant"] else " §" if cell["withheld"] else ""


class Scale:
    """How one metric is written in one report."""

    def __init__(
        self,
        metric: str,
        wording: Wording,
        lower_is_better: bool | None,
        cells: Sequence[Score],
        digits: int | None = None,
    ) -> None:
        self.metric, self.name = metric, wording["titles"].get(metric, metric)
        is_word = self.name in (self.name.capitalize(), self.name.lower())
        self.unit = f"in {self.name.lower()}" if is_word else self.name
        self.lower_is_better = lower_is_better
        self.title = self.name + " ↓" * bool(lower_is_better)
        # A metric on a small scale gets digits until its usual interval shows in two of them.
        widths = sorted(filter(None, map(half_width, cells)))
        largest = max((abs(cell["mean"] or 0) for cell in cells), default=0)
        size = widths[len(widths) // 2] if widths else largest / 30
        needed = (
            1 - math.floor(math.log10(size)) if size and metric not in wording["in_percent"] else 0
        )
        self.digits = min(MOST_DIGITS, max(USUAL_DIGITS, needed)) if digits is None else digits
        self._format = ".2e" if digits is None and 0 < largest < 10**-5 else f".{self.digits}f"

    @classmethod
    def of(cls, results: Summary, metric: str) -> Self:
        lower = None if metric in results["undirected"] else metric in results["lower_is_better"]
        digits = results["layout"].get("digits")
        digits = digits.get(metric) if isinstance(digits, dict) else digits
        cells = [row["metrics"][metric] for row in results["rows"]]
        return cls(metric, results["wording"], lower, cells, digits)

    def plain(self, value: float | None) -> Cell:
        return Cell(NOTHING if value is None else _with_minus(f"{value:z{self._format}}"), value)

    def signed(self, value: float) -> str:
        return _with_minus(f"{value:+z{self._format}}")

    def figures(self, cell: Comparison) -> list[str]:
        """Write Δ and its interval's ends, with more digits where a finding would look like 0."""
        values, usual = [cell["delta"] or 0, *(cell["interval"] or [])], self._format
        is_found = cell["interval"] and (cell.get("p") or 0) < 0.05
        shown = abs(values[0]) if is_found else max(map(abs, values))
        if shown and not float(f"{shown:{usual}}"):
            digits = 1 - math.floor(math.log10(shown))
            usual = f".{digits}f" if digits <= MOST_DIGITS else ".1e"
        delta, *ends = values  # an end keeps its sign, which says whether 0 lies inside
        written = [f"{delta:+z{usual}}", *(f"{end or 0:+{usual}}" for end in ends)]
        return list(map(_with_minus, written))

    def with_sd(self, cell: Spread) -> str:
        spread = "" if cell["sd"] is None else f" ± {self.plain(cell['sd'])}"
        return self.plain(cell["mean"]) + spread

    def delta(self, cell: Comparison, marked: bool = False) -> Cell:
        if cell["delta"] is None:
            return Cell(NOTHING)
        text, *ends = self.figures(cell)
        if cell["interval"] == [0, 0]:
            text = "0"
        elif ends:
            text += " [{}, {}]".format(*ends)
        return Cell(text + mark(cell) if marked else text, cell["delta"])
