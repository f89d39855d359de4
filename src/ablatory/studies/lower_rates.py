"""Tries a collapsed row once at a lower rate, to tell a bad component from a bad shared rate."""

from collections.abc import Mapping, Sequence

from ablatory.analysis.collapses import LOWER_RATE, collapses
from ablatory.analysis.documents import LowerRate
from ablatory.analysis.table import StudyTable
from ablatory.config.overrides import Override
from ablatory.config.tree import flatten
from ablatory.engine.planner import Run
from ablatory.engine.scheduler import RunScheduler


class LowerRates:
    def __init__(self, scheduler: RunScheduler, key: str, earlier: StudyTable | None) -> None:
        """`key` is the rate's. The tries of an `earlier` report are not made again."""
        self.scheduler, self.key = scheduler, key
        tried = (row.lower_rate for row in (earlier.rows if earlier else []) if row.lower_rate)
        self._earlier = {each["run"]: each for each in tried if each["valid"]}
        self._runs: dict[str, Run] = {}

    def add(
        self, table: StudyTable, runs: Mapping[str, Sequence[Run]], shared: Sequence[Override]
    ) -> None:
        """Add a run to the scheduler for each collapsed row. `runs` are the rows', by label."""
        for label in collapses(table):
            finished = next(run for run in runs[label] if run.id in self.scheduler.results)
            rate = Override(self.key, self._rate(finished) * LOWER_RATE)
            others = (each for each in finished.overrides if each.key != self.key)
            run, store = (
                self.scheduler.planner.plan_run([*others, rate], shared),
                self.scheduler.store,
            )
            if store.is_read_only and run.steps[-1].id not in store:
                continue
            self._runs[label] = run
            if run.id not in self._earlier:
                self.scheduler.add({run: f"{label}, at {self.key}={rate.value:g}"})

    def of(self, label: str) -> LowerRate | None:
        """Return the row's try as a report keeps it, once that has ended."""
        if (run := self._runs.get(label)) is None or run.id in self.scheduler.open:
            return None
        result = self.scheduler.results.get(run.id)
        valid = result.valid if result else None
        tried = LowerRate(run=run.id, seed=run.config.seed, lr=self._rate(run), valid=valid)
        return self._earlier.get(run.id, tried)

    def _rate(self, run: Run) -> float:
        return float(flatten(run.config.tree())[self.key])
