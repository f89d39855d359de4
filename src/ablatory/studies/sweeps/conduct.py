"""Keeps the workers supplied with the trials of one sweep or several, and their reports current."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.launch.launcher import time_runs
from ablatory.pipeline.catalog import StoredRun
from ablatory.pipeline.loading import LoadedRun
from ablatory.pipeline.planner import Planner
from ablatory.reporting.folder import with_warnings
from ablatory.reporting.sweep.folder import SweepFolder
from ablatory.reporting.sweep.results import tabulate
from ablatory.studies.execution import Execution
from ablatory.studies.sweeps.ledger import Ledger, describe
from ablatory.studies.sweeps.search import SECONDS_BETWEEN_LOOKS, Search
from ablatory.studies.sweeps.storage import open_storage
from ablatory.studies.sweeps.survey import Survey

TIMED_TOGETHER = 8
"""Timing needs a quiet machine, so it waits for this many trials, or two for each worker."""
SECONDS_BETWEEN_REPORTS = 2


@dataclass(frozen=True)
class Assignment:
    survey: Survey
    key: str
    """The name of its study in Optuna."""
    label: str
    """What stands before the names of its trials."""
    folder: SweepFolder
    reuse: Path | None
    command: str
    only_first: bool = False
    """Whether trials beyond those asked for, which another study has added, are left out."""


def conduct_sweeps(
    assignments: Sequence[Assignment], planner: Planner, group: str, journal: str, fresh: bool
) -> list[Json]:
    """Each sweep's results. `journal` names the default storage, and `group` the runs in W&B."""
    like = [run for each in assignments for run in each.survey.runs]
    execution = Execution(
        planner, like, group, fresh, more=sum(x.survey.trials for x in assignments)
    )
    earlier = [_earlier_trials(each) for each in assignments]
    planner.store.create()
    where = assignments[0].survey.sweep.options.storage or default_journal(planner, journal)
    with open_storage(where) as storage:
        searches = []
        for each, trials in zip(assignments, earlier, strict=True):
            ledger = Ledger(storage, each.key, each.survey.sweep, each.survey.definition)
            ledger.adopt(trials)
            searches.append(Search(each.survey, ledger, execution, each.label))
        with closing(conductor := _Conductor(dict(zip(searches, assignments, strict=True)))):
            conductor.run(execution)
        return conductor.results


def default_journal(planner: Planner, name: str) -> str:
    return str(planner.store.home / "sweeps" / f"{name}.log")


def _earlier_trials(assignment: Assignment) -> list[Json]:
    if assignment.reuse is None:
        return []
    earlier = SweepFolder(assignment.reuse).read()
    if earlier["definition"] != assignment.survey.definition:
        raise InputError(f"{assignment.reuse} is the report of another space, objective or base")
    return list(earlier["trials"])


class _Conductor:
    def __init__(self, assignments: dict[Search, Assignment]) -> None:
        self.assignments, self.searches = assignments, list(assignments)
        self.results: list[Json] = []
        self._stale: set[Search] = set()
        self._written = time.monotonic()

    def run(self, execution: Execution) -> None:
        with execution.opened():
            while True:
                self._supply(execution)
                if execution.open:
                    self._write_news(execution)
                    execution.advance()
                elif any(search.untimed() for search in self.searches):
                    self._time(execution)
                elif all(search.is_over() for search in self.searches):
                    return
                else:
                    time.sleep(SECONDS_BETWEEN_LOOKS / 4)
                self._stale |= {search for search in self.searches if search.follow()}

    def close(self) -> None:
        self.results = [self._write(search, figures=True) for search in self.searches]

    def _supply(self, execution: Execution) -> None:
        """A point is drawn only when a worker is free, so that it profits from all before it."""
        workers = execution.workers.capacity
        willing = list(self.searches)
        while willing and len(execution.open) < workers:
            untimed = sum(len(search.attempts) for search in self.searches if search.is_timed)
            if untimed >= max(TIMED_TOGETHER, 2 * workers):
                break
            neediest = max(willing, key=lambda search: search.left)
            if not neediest.begin():
                willing.remove(neediest)
        execution.unplanned = sum(max(0, search.left) for search in self.searches)

    def _time(self, execution: Execution) -> None:
        waiting = [(search, each) for search in self.searches for each in search.untimed()]
        roots = execution.planner.composer.import_roots
        loaded = [
            LoadedRun(StoredRun(execution.store, each.run.id), each.run.config, roots)
            for _, each in waiting
        ]
        speeds = time_runs(loaded, "valid")
        for (search, each), speed in zip(waiting, speeds, strict=True):
            search.complete(each, speed)
            self._stale.add(search)

    def _write_news(self, execution: Execution) -> None:
        if self._stale and time.monotonic() - self._written > SECONDS_BETWEEN_REPORTS:
            execution.launch()  # no worker should wait for a report
            while self._stale:
                self._write(self._stale.pop(), figures=False)
            self._written = time.monotonic()

    def _write(self, search: Search, figures: bool) -> Json:
        assignment, options = self.assignments[search], search.sweep.options
        trials = search.ledger.trials()[: search.survey.trials if assignment.only_first else None]
        about = {
            "name": search.sweep.name,
            "question": options.question,
            "command": assignment.command,
            "sampler": options.sampler,
            "pruner": options.pruner,
            "definition": search.survey.definition,
            "planned": search.survey.trials,
            "stopped": search.gave_up,
            "steps": search.execution.steps(),
            "notes": with_warnings(search.execution.notes),
        }
        return assignment.folder.write(tabulate(about, list(map(describe, trials))), figures)
