"""How numbers are written, the same in every format."""

import math

from ablatory.config.schema import LOWER_IS_BETTER
from ablatory.files import Json

NAMES = {
    "bleu": "BLEU",
    "bleu_tok": "Tokenised BLEU",
    "bleu_compound": "Compound-split BLEU",
    "bleu_detok": "Detokenised BLEU",
    "chrf": "chrF",
    "chrfpp": "chrF++",
    "ter": "TER",
    **{f"rouge{kind}": f"ROUGE-{kind}" for kind in ("1", "2", "L", "Lsum")},
    "accuracy": "Accuracy",
    "coverage": "Coverage",
    "validity": "Validity",
    "tour_length": "Tour length",
    "tour_gap": "Tour gap (%)",
}
NOTHING = "–"
USUAL_DIGITS, MOST_DIGITS = 2, 4


class Cell(str):
    """A cell's text, with the number to sort it by, and whether it is the best of its kind."""

    value: float | None
    best: bool

    def __new__(cls, text: str, value: float | None = None, best: bool = False) -> "Cell":
        cell = super().__new__(cls, text)
        cell.value, cell.best = value, best
        return cell


Grid = list[list[str]]
"""The header, then the rows."""


def metric_name(metric: str) -> str:
    return NAMES.get(metric, metric)


def title(metric: str) -> str:
    return metric_name(metric) + " ↓" * (metric in LOWER_IS_BETTER and metric != "loss")


def number(value: float | None, digits: int = USUAL_DIGITS) -> Cell:
    return Cell(NOTHING if value is None else f"{value:z.{digits}f}", value)


def millions(parameters: int | None) -> Cell:
    return Cell(NOTHING if parameters is None else f"{parameters / 1e6:.2f} M", parameters)


def half_width(cell: Json) -> float:
    low, high = cell["interval"]
    return float(high - low) / 2


def p_value(cell: Json) -> Cell:
    if (p := cell["p_adjusted"]) is None:
        return Cell(NOTHING + mark(cell))
    return Cell(("<0.001" if p < 0.001 else f"{p:.3f}") + mark(cell), p)


def mark(cell: Json) -> str:
    if cell["counts_seeds"] is False:
        return " †"
    return " *" if cell["significant"] else " §" if cell["withheld"] else ""


class Scale:
    """How one metric is written in one report."""

    def __init__(self, results: Json, metric: str) -> None:
        self.metric, self.name = metric, metric_name(metric)
        self.unit = f"in {self.name.lower()}" if self.name == self.name.capitalize() else self.name
        self.lower_is_better = metric in results["lower_is_better"]
        self.title = self.name + " ↓" * self.lower_is_better
        # A metric on a small scale gets digits until its usual interval shows in two of them.
        cells = [row["metrics"][metric] for row in results["rows"]]
        widths = sorted(filter(None, (half_width(cell) for cell in cells if cell["interval"])))
        largest = max((abs(cell["mean"] or 0) for cell in cells), default=0)
        size = widths[len(widths) // 2] if widths else largest / 30
        in_percent = metric in NAMES and metric != "tour_length"
        needed = 1 - math.floor(math.log10(size)) if size and not in_percent else 0
        self.digits = min(MOST_DIGITS, max(USUAL_DIGITS, needed))

    def plain(self, value: float | None) -> Cell:
        return number(value, self.digits)

    def signed(self, value: float) -> str:
        return f"{value:+z.{self.digits}f}"

    def with_sd(self, cell: Json) -> str:
        spread = "" if cell["sd"] is None else f" ± {self.plain(cell['sd'])}"
        return self.plain(cell["mean"]) + spread

    def delta(self, cell: Json, marked: bool = False) -> Cell:
        if cell["delta"] is None:
            return Cell(NOTHING)
        text = self.signed(cell["delta"])
        if cell["interval"]:
            text += " [{}, {}]".format(*map(self.signed, cell["interval"]))
        return Cell(text + mark(cell) if marked else text, cell["delta"])
