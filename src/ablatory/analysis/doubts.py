"""What keeps a difference, however clear, from being a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from ablatory.analysis.documents import Withheld
from ablatory.analysis.table import Row, StudyTable, training_of
from ablatory.config.tree import flatten

COLLAPSED_BELOW = 0.5
"""A row has collapsed below this share of the baseline's validation score."""
LOWER_RATE = 0.25
"""The share of its rate at which a collapsed row is tried again."""
RECOVERED_BY = 0.25
"""If the lower rate closes this share of the gap to the baseline, the rate was at fault."""
Terms = Sequence[tuple[float, Row]]
"""A weighted sum of rows' means."""


OUT_OF_ORDER = "out of order"
"""The one fault that does harm even where all outputs share it."""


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
        metric = rising_metric(table, baseline)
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


def rising_metric(table: StudyTable, row: Row) -> str:
    """Return the row's first metric for which higher is better, or no text if it has none."""
    names = [table.metric, *(name for x in row.results for name in x.measurements)]
    return next((name for name in names if not table.lower_is_better(name)), "")


def _validation(row: Row, metric: str) -> float | None:
    scores = [run.valid[metric] for run in row.runs if metric in run.valid]
    return fmean(scores) if scores else None


def _trains_at_rate_of(row: Row, baseline: Row, rate: str) -> bool:
    """Say whether it has a training of its own, whose rate nobody chose for it."""
    rates = {flatten(each.replicates[0].config or {}).get(rate) for each in (row, baseline)}
    trainings = [set(map(training_of, each.results)) for each in (row, baseline)]
    is_alike = all(x.has_test_of(y) for x in row.results[:1] for y in baseline.results[:1])
    is_own = not row.is_fixed and trainings[0].isdisjoint(trainings[1])
    return is_own and len(rates) == 1 and not row.tuned and is_alike


class Doubts:
    def __init__(self, table: StudyTable, metric: str) -> None:
        self.table, self.reporter, self.metric = table, table.reporter, metric
        self.collapses = collapses(table)
        self.unlearnt = {row.label for row in table.rows if table.reporter.has_not_learnt(row)}
        self.baselines = {rows[0].label for rows in table.columns.values()}

    def about(self, terms: Terms, gain: float) -> Withheld | None:
        """Return any doubt. `gain` has the sign of a significant gain or loss, and is else 0."""
        # A fault that all outputs share puts none of them behind, unless it is their order.
        faults = [(row, each) for _, row in terms for each in self.table.faults(row, self.metric)]
        shared = set.intersection(*(each for _, each in faults)) - {OUT_OF_ORDER}
        for row, each in faults:
            for fault in sorted(each - shared):
                reason = f"the outputs of '{row.label}' {self.reporter.faults[fault]}"
                return Withheld(verdict="faulty outputs", reason=reason)
        for _, row in terms if self.reporter.may_ignore_seed else ():
            if len(row.runs) > 1 and len({result.outputs for result in row.runs}) == 1:
                reason = (
                    f"all seeds of '{row.label}' gave the same result, as if the seed were unused"
                )
                return Withheld(verdict="no spread", reason=reason)
        against = [row.label for weight, row in terms if weight < 0]
        for label in filter(self.unlearnt.__contains__, against):
            if label in self.baselines or self.unlearnt.issuperset(against):
                return Withheld(
                    verdict="not learnt", reason=f"'{label}' has hardly learnt anything"
                )
        for weight, row in terms:
            # Failed seeds are the worst ones, so the others can only show that a row is worse.
            if (failed := sum(bool(x.error) for x in row.replicates)) and weight * gain >= 0:
                count = len(row.replicates)
                return Withheld(
                    verdict="seeds failed",
                    reason=f"{failed} of the {count} seeds of '{row.label}' failed",
                )
        for _, row in terms:
            if row.label in self.collapses and not self.collapses[row.label].is_the_rows_own:
                return Withheld(verdict="collapsed", reason=self.of_collapse(row))
        return None

    def of_collapse(self, row: Row) -> str:
        """Say how far a collapsed row fell, and what the lower rate showed."""
        found = self.collapses[row.label]
        fell = (
            f"'{row.label}' collapsed at the shared learning rate, to a validation "
            f"{self.reporter.title(found.metric)} of {found.score:.3g} against {found.baseline:.3g}"
        )
        if not row.lower_rate:
            return f"{fell}, and no lower rate was tried"
        seed = f"one seed at a lower rate ({self.reporter.rate}={row.lower_rate['lr']:g})"
        if found.at_lower_rate is None:
            return f"{fell}, and {seed} failed"
        if found.is_the_rows_own:
            return f"{fell}, and {seed} did not mend that: it reached {found.at_lower_rate:.3g}"
        return f"{fell}, but {seed} reached {found.at_lower_rate:.3g}"
