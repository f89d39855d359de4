"""Keeps the workers supplied with the trials of one sweep or several, and their reports current."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ablatory.analysis.documents import AboutSweep, SweepSummary, Trial
from ablatory.analysis.sweep import tabulate
from ablatory.engine.scheduler import RunScheduler
from ablatory.errors import InputError
from ablatory.reports.folder import with_warnings
from ablatory.reports.sweep.folder import SweepFolder
from ablatory.studies.recipe import Recipe
from ablatory.studies.sweeps.preflight import SweepPreflight
from ablatory.studies.sweeps.search import SECONDS_BETWEEN_LOOKS, Search
from ablatory.studies.sweeps.storage import open_storage
from ablatory.studies.sweeps.trial_store import TrialStore, describe

TIMED_TOGETHER = 8
"""Timing needs a quiet machine, so it waits for this many trials, or two for each worker."""
SECONDS_BETWEEN_REPORTS = 2


@dataclass(frozen=True)
class Assignment:
    preflight: SweepPreflight
    key: str
    """The name of its study in Optuna."""
    label: str
    """What stands before the names of its trials."""
    folder: SweepFolder
    reuse: Path | None
    command: str
    only_first: bool = False
    """Whether trials beyond those asked for, which another study has added, are left out."""


def run_sweeps(
    assignments: Sequence[Assignment], recipe: Recipe, group: str, journal: str, fresh: bool
) -> list[SweepSummary]:
    """Run the sweeps. `journal` names the default storage, and `group` the runs in W&B."""
    like = [run for each in assignments for run in each.preflight.runs]
    scheduler = RunScheduler(
        recipe, like, group, fresh, more=sum(x.preflight.trials for x in assignments)
    )
    earlier = [_earlier_trials(each) for each in assignments]
    recipe.store.create()
    where = assignments[0].preflight.sweep.options.storage or default_journal(recipe, journal)
    with open_storage(where) as storage:
        searches = []
        for each, trials in zip(assignments, earlier, strict=True):
            trial_store = TrialStore(
                storage, each.key, each.preflight.sweep, each.preflight.definition
            )
            trial_store.adopt(trials)
            searches.append(
                Search(each.preflight, trial_store, scheduler, each.label, recipe.can_time)
            )
        with closing(runner := SweepRunner(dict(zip(searches, assignments, strict=True)), recipe)):
            runner.run(scheduler)
        return runner.results


def default_journal(recipe: Recipe, name: str) -> str:
    return str(recipe.store.home / "sweeps" / f"{name}.log")


def _earlier_trials(assignment: Assignment) -> list[Trial]:
    if assignment.reuse is None:
        return []
    earlier = SweepFolder(assignment.reuse).read()
    if earlier["definition"] != assignment.preflight.definition:
        raise InputError(
            f"{assignment.reuse} is the report of another space, objective, base or seed"
            + "; a study tunes on the lowest seeds that it does not use" * assignment.only_first
        )
    return list(earlier["trials"])


class SweepRunner:
    def __init__(self, assignments: dict[Search, Assignment], recipe: Recipe) -> None:
        self.recipe = recipe
        self.assignments, self.searches = assignments, list(assignments)
        self.results: list[SweepSummary] = []
        self._stale: set[Search] = set()
        self._written = time.monotonic()

    def run(self, scheduler: RunScheduler) -> None:
        with scheduler.opened():
            while True:
                self._supply(scheduler)
                if scheduler.open:
                    self._write_partial_report(scheduler)
                    scheduler.advance()
                elif any(search.untimed() for search in self.searches):
                    self._time()
                elif all(search.is_over() for search in self.searches):
                    return
                else:
                    time.sleep(SECONDS_BETWEEN_LOOKS / 4)
                self._stale |= {search for search in self.searches if search.follow()}

    def close(self) -> None:
        self.results = [self._write(search, figures=True) for search in self.searches]

    def _supply(self, scheduler: RunScheduler) -> None:
        """A point is drawn only when a worker is free, so that it profits from all before it."""
        workers = scheduler.workers.capacity
        willing = list(self.searches)
        while willing and len(scheduler.open) < workers:
            untimed = sum(len(search.attempts) for search in self.searches if search.is_timed)
            if untimed >= max(TIMED_TOGETHER, 2 * workers):
                break
            neediest = max(willing, key=lambda search: search.left)
            if not neediest.begin():
                willing.remove(neediest)
        scheduler.unplanned = sum(max(0, search.left) for search in self.searches)

    def _time(self) -> None:
        waiting = [(search, each) for search in self.searches for each in search.untimed()]
        speeds = self.recipe.time([each.run for _, each in waiting], "valid")
        for (search, each), speed in zip(waiting, speeds, strict=True):
            search.complete(each, speed)
            self._stale.add(search)

    def _write_partial_report(self, scheduler: RunScheduler) -> None:
        if self._stale and time.monotonic() - self._written > SECONDS_BETWEEN_REPORTS:
            scheduler.launch()  # no worker should wait for a report
            while self._stale:
                self._write(self._stale.pop(), figures=False)
            self._written = time.monotonic()

    def _write(self, search: Search, figures: bool) -> SweepSummary:
        assignment, options = self.assignments[search], search.sweep.options
        trials = search.trial_store.trials()[
            : search.preflight.trials if assignment.only_first else None
        ]
        about: AboutSweep = {
            "recipe": self.recipe.name,
            "name": search.sweep.name,
            "question": options.question,
            "command": assignment.command,
            "sampler": options.sampler,
            "pruner": options.pruner,
            "definition": search.preflight.definition,
            "planned": search.preflight.trials,
            "stopped": search.gave_up,
            "steps": search.scheduler.steps(),
            "notes": with_warnings(search.scheduler.notes),
        }
        if len(options.seeds) > 1:
            about["seeds"] = options.seeds
        return assignment.folder.write(
            tabulate(about, list(map(describe, trials)), self.recipe.reporter), figures
        )
