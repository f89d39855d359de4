"""What keeps a difference, however clear, from being a verdict."""

from collections.abc import Sequence

from ablatory.analysis.collapses import collapses
from ablatory.analysis.documents import Withheld
from ablatory.analysis.table import Row, StudyTable

Terms = Sequence[tuple[float, Row]]
"""A weighted sum of rows' means."""


OUT_OF_ORDER = "out of order"
"""The one fault that does harm even where all outputs share it."""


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
