"""Whether a row's training worked at all."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from ablatory.reporting.layout import Layout, Row

UNLEARNT_BELOW = {
    **dict.fromkeys(["bleu", "bleu_tok", "bleu_compound", "bleu_detok"], 5),
    **dict.fromkeys(["chrf", "chrfpp"], 25),
    **dict.fromkeys(["rouge1", "rougeL", "rougeLsum"], 10),
    "accuracy": 1,
    "coverage": 50,
}
UNLEARNT_ABOVE = {"tour_gap": 50}
COLLAPSED_BELOW = 0.5
"""As a share of the baseline's validation score."""
LOWER_RATE = 0.25
"""The share of its rate at which a collapsed row is tried again."""
RECOVERED_BY = 0.25
"""If the lower rate closes this share of the gap to the baseline, the rate was at fault."""


def has_not_learnt(row: Row) -> bool:
    """Whether all its scores of a known scale are those of outputs that ignore their sources."""
    scores: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    for record in filter(lambda record: record.run, row.records):
        last = [point for point in record.run["curve"] if "valid/loss" in point][-1]
        watched = {x.removeprefix("valid/"): y for x, y in last.items() if x.startswith("valid/")}
        for name, value in (watched | record.run["valid"]).items():
            scores["valid", name].append(value)
        for name, measured in record.measurements.items():
            scores["test", name].append(measured.score)
    means = [(name, fmean(values)) for (_, name), values in scores.items()]
    signs = [mean < UNLEARNT_BELOW[name] for name, mean in means if name in UNLEARNT_BELOW]
    signs += [mean > UNLEARNT_ABOVE[name] for name, mean in means if name in UNLEARNT_ABOVE]
    return bool(signs) and all(signs)


@dataclass(frozen=True)
class Collapse:
    """A row that fell below half of the baseline's validation score, at the baseline's rate."""

    metric: str
    score: float
    baseline: float
    at_lower_rate: float | None
    """None unless a run at the lower rate has finished."""

    @property
    def is_the_rows_own(self) -> bool:
        """Whether a lower rate was tried, and did not mend it."""
        needed = self.score + RECOVERED_BY * (self.baseline - self.score)
        return self.at_lower_rate is not None and self.at_lower_rate < needed


def collapses(layout: Layout) -> dict[str, Collapse]:
    """Return the collapsed rows by their labels."""
    found = {}
    for baseline, *others in layout.columns.values():
        names = [layout.metric, *(name for x in baseline.records for name in x.measurements)]
        metric = next((name for name in names if not layout.lower_is_better(name)), "")
        if (theirs := _validation(baseline, metric)) is None or has_not_learnt(baseline):
            continue
        for row in filter(lambda row: _trains_at_rate_of(row, baseline), others):
            ours = _validation(row, metric)
            if ours is not None and theirs > 0 and ours < COLLAPSED_BELOW * theirs:
                tried = (row.lower_rate or {}).get("valid") or {}
                found[row.label] = Collapse(metric, ours, theirs, tried.get(metric))
    return found


def _validation(row: Row, metric: str) -> float | None:
    scores = [run["valid"][metric] for run in row.runs if metric in run["valid"]]
    return fmean(scores) if scores else None


def _trains_at_rate_of(row: Row, baseline: Row) -> bool:
    """Whether it has a training of its own, whose rate nobody chose for it."""
    rates = {each.settings("optim").get("lr") for each in (row, baseline)}
    trainings = [{record.training for record in each.records} for each in (row, baseline)]
    is_alike = all(x.has_test_of(y) for x in row.records[:1] for y in baseline.records[:1])
    return len(rates) == 1 and not row.tuned and trainings[0].isdisjoint(trainings[1]) and is_alike
