"""The rows that collapsed at a learning rate which nobody chose for them."""

from dataclasses import dataclass
from statistics import fmean

from ablatory.analysis.families import training_of
from ablatory.analysis.table import Row, StudyTable
from ablatory.config.tree import flatten

COLLAPSED_BELOW = 0.5
"""As a share of the baseline's validation score."""
LOWER_RATE = 0.25
"""The share of its rate at which a collapsed row is tried again."""
RECOVERED_BY = 0.25
"""If the lower rate closes this share of the gap to the baseline, the rate was at fault."""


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


def collapses(table: StudyTable) -> dict[str, Collapse]:
    """Return the collapsed rows by their labels."""
    found, rate = {}, table.reporter.rate
    for baseline, *others in table.columns.values() if rate else ():
        names = [table.metric, *(name for x in baseline.results for name in x.measurements)]
        metric = next((name for name in names if not table.lower_is_better(name)), "")
        if (theirs := _validation(baseline, metric)) is None or table.reporter.has_not_learnt(
            baseline
        ):
            continue
        for row in filter(lambda row: _trains_at_rate_of(row, baseline, rate or ""), others):
            ours = _validation(row, metric)
            if ours is not None and theirs > 0 and ours < COLLAPSED_BELOW * theirs:
                tried = (row.lower_rate and row.lower_rate["valid"]) or {}
                found[row.label] = Collapse(metric, ours, theirs, tried.get(metric))
    return found


def _validation(row: Row, metric: str) -> float | None:
    scores = [run.valid[metric] for run in row.runs if metric in run.valid]
    return fmean(scores) if scores else None


def _trains_at_rate_of(row: Row, baseline: Row, rate: str) -> bool:
    """Say whether it has a training of its own, whose rate nobody chose for it."""
    rates = {flatten(each.replicates[0].config or {}).get(rate) for each in (row, baseline)}
    trainings = [set(map(training_of, each.results)) for each in (row, baseline)]
    is_alike = all(x.has_test_of(y) for x in row.results[:1] for y in baseline.results[:1])
    return len(rates) == 1 and not row.tuned and trainings[0].isdisjoint(trainings[1]) and is_alike
