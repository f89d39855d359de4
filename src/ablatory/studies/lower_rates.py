"""Tries a collapsed row once at a lower rate, to tell a bad component from a bad shared rate."""

from collections.abc import Mapping, Sequence

from ablatory.config.overrides import Override
from ablatory.files import Json
from ablatory.pipeline.planner import Planner, Run
from ablatory.reporting.layout import Layout
from ablatory.reporting.learning import LOWER_RATE, collapses
from ablatory.studies.execution import Execution


class LowerRates:
    def __init__(self, execution: Execution, earlier: Layout | None) -> None:
        """The tries of an `earlier` report are not made again."""
        self.execution = execution
        tried = (row.lower_rate for row in (earlier.rows if earlier else []) if row.lower_rate)
        self._earlier = {each["run"]: each for each in tried if each["valid"]}
        self._runs: dict[str, Run] = {}

    def add(
        self, layout: Layout, runs: Mapping[str, Sequence[Run]], shared: Sequence[Override]
    ) -> None:
        """Add a run to the execution for each collapsed row. `runs` are the rows', by label."""
        for label in collapses(layout):
            finished = next(run for run in runs[label] if run.id in self.execution.records)
            run, store = _slower(finished, self.execution.planner, shared), self.execution.store
            if store.is_read_only and run.steps[-1].id not in store:
                continue
            self._runs[label] = run
            if run.id not in self._earlier:
                self.execution.add({run: f"{label}, at optim.lr={run.config.optim.lr:g}"})

    def of(self, label: str) -> Json | None:
        """Return the row's try as a report keeps it, once that has ended."""
        if (run := self._runs.get(label)) is None or run.id in self.execution.open:
            return None
        record = self.execution.records.get(run.id)
        tried = {"run": run.id, "seed": run.config.seed, "lr": run.config.optim.lr}
        return self._earlier.get(run.id, tried | {"valid": record and record.run["valid"]})


def _slower(run: Run, planner: Planner, shared: Sequence[Override]) -> Run:
    rate = Override("optim.lr", run.config.optim.lr * LOWER_RATE)
    return planner.plan([*(each for each in run.overrides if each.key != rate.key), rate], shared)
