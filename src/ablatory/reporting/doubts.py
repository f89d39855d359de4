"""What keeps a difference, however clear, from being a verdict."""

from collections.abc import Sequence
from typing import NamedTuple

from ablatory.metrics.output_faults import DESCRIPTIONS, OUT_OF_ORDER
from ablatory.reporting.cells import metric_name
from ablatory.reporting.layout import Layout, Row
from ablatory.reporting.learning import collapses, has_not_learnt

Terms = Sequence[tuple[float, Row]]
"""A weighted sum of rows' means."""


class Doubt(NamedTuple):
    verdict: str
    reason: str


class Doubts:
    def __init__(self, layout: Layout, metric: str) -> None:
        self.metric = metric
        self.collapses = collapses(layout)
        self.unlearnt = {row.label for row in layout.rows if has_not_learnt(row)}
        self.baselines = {rows[0].label for rows in layout.columns.values()}

    def about(self, terms: Terms, gain: float) -> Doubt | None:
        """`gain` is positive if the sum is significantly a gain, negative if a loss, else 0."""
        # A fault that all outputs share puts none of them behind, unless it is their order.
        faults = [(row, each) for _, row in terms for each in row.faults(self.metric)]
        shared = set.intersection(*(each for _, each in faults)) - {OUT_OF_ORDER}
        for row, each in faults:
            for fault in sorted(each - shared):
                reason = f"the outputs of '{row.label}' {DESCRIPTIONS[fault]}"
                return Doubt("faulty outputs", reason)
        against = [row.label for weight, row in terms if weight < 0]
        for label in filter(self.unlearnt.__contains__, against):
            if label in self.baselines or self.unlearnt.issuperset(against):
                return Doubt("not learnt", f"'{label}' has hardly learnt anything")
        for weight, row in terms:
            # Failed seeds are the worst ones, so the others can only show that a row is worse.
            if (failed := sum(bool(x.error) for x in row.replicates)) and weight * gain >= 0:
                count = len(row.replicates)
                return Doubt(
                    "seeds failed", f"{failed} of the {count} seeds of '{row.label}' failed"
                )
        for _, row in terms:
            if row.label in self.collapses and not self.collapses[row.label].is_the_rows_own:
                return Doubt("collapsed", self.of_collapse(row))
        return None

    def of_collapse(self, row: Row) -> str:
        """Say how far a collapsed row fell, and what the lower rate showed."""
        found = self.collapses[row.label]
        fell = (
            f"'{row.label}' collapsed at the shared learning rate, to a validation "
            f"{metric_name(found.metric)} of {found.score:.3g} against {found.baseline:.3g}"
        )
        if not row.lower_rate:
            return f"{fell}, and no lower rate was tried"
        seed = f"one seed at a lower rate (optim.lr={row.lower_rate['lr']:g})"
        if found.at_lower_rate is None:
            return f"{fell}, and {seed} failed"
        if found.is_the_rows_own:
            return f"{fell}, and {seed} did not mend that: it reached {found.at_lower_rate:.3g}"
        return f"{fell}, but {seed} reached {found.at_lower_rate:.3g}"
