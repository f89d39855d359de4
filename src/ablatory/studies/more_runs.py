"""The runs that a study adds once it has results: more seeds, and a try at a lower rate.

How many seeds a row needs is decided once, from the first seeds' spread (Stein 1945). Stopping on
significance would breed false findings, and so would stopping as soon as an interval is narrow.
"""

from collections.abc import Mapping, Sequence
from itertools import count, islice

from ablatory.analysis.comparisons import comparable, seeds_needed
from ablatory.analysis.documents import LowerRate
from ablatory.analysis.doubts import LOWER_RATE, collapses
from ablatory.analysis.table import Row, StudyTable, families
from ablatory.config.overrides import Override
from ablatory.config.tree import flatten
from ablatory.engine.planner import Run
from ablatory.engine.scheduler import RunScheduler


def more_seeds(seeds: list[int], most: int) -> list[int]:
    """Return the further seeds that would bring the count up to `most`."""
    return list(islice(count(max(seeds) + 1), max(0, most - len(seeds))))


def lacking_a_spread(table: StudyTable) -> set[str]:
    """Return the labels of the compared rows that have only one finished seed."""
    rows = (row for pair in _compared(table) for row in pair)
    return {row.label for row in rows if len(row.results) == 1 and not row.is_fixed}


def seeds_wanted(table: StudyTable, half_width: float, most: int) -> dict[str, int]:
    """Return by label how many seeds in all would narrow the row's intervals to `half_width`."""
    wanted, single = dict.fromkeys((row.label for row in table.rows), 0), lacking_a_spread(table)
    for pair in _compared(table):
        if single.isdisjoint(row.label for row in pair):
            needed = seeds_needed(pair, table.metric, half_width, most)
            wanted |= {row.label: max(needed, wanted[row.label]) for row in pair}
    # A seed's luck cancels between paired rows only if both have that seed.
    return {
        row.label: max(wanted[each.label] for each in family)
        for family in families(table.rows)
        for row in family
    }


def _compared(table: StudyTable) -> list[tuple[Row, Row]]:
    return [pair for pair in table.pairs if comparable(pair, table.metric)]


class LowerRates:
    def __init__(self, scheduler: RunScheduler, key: str, earlier: StudyTable | None) -> None:
        """`key` names the learning rate. The tries of an `earlier` report are not made again."""
        self.scheduler, self.key = scheduler, key
        rows = earlier.rows if earlier else []
        self._of_rows = {row.replicates[0].id: row.lower_rate for row in rows if row.lower_rate}
        """The earlier tries, by their rows' first runs, until `add` has looked at the rows."""
        self._earlier = {each["run"]: each for each in self._of_rows.values() if each["valid"]}
        self._runs: dict[str, Run] = {}

    def add(
        self, table: StudyTable, runs: Mapping[str, Sequence[Run]], shared: Sequence[Override]
    ) -> None:
        """Add a run to the scheduler for each collapsed row. `runs` are the rows', by label."""
        self._of_rows = {}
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

    def of(self, label: str, runs: Sequence[Run]) -> LowerRate | None:
        """Return the row's try as a report keeps it, once that has ended."""
        if (run := self._runs.get(label)) is None:
            return self._of_rows.get(runs[0].id)
        if run.id in self.scheduler.open:
            return None
        result = self.scheduler.results.get(run.id)
        valid = result.valid if result else None
        tried = LowerRate(run=run.id, seed=run.config.seed, lr=self._rate(run), valid=valid)
        return self._earlier.get(run.id, tried)

    def _rate(self, run: Run) -> float:
        return float(flatten(run.config.tree())[self.key])
