"""One sweep's trials as runs: it begins them, follows them, and tells Optuna how they ended."""

import time
from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from ablatory.analysis.documents import Speed
from ablatory.config.overrides import Override
from ablatory.engine.planner import Run
from ablatory.engine.scheduler import RunScheduler
from ablatory.engine.store import Failure
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.notices import say, warn
from ablatory.reports.paths import without_folders
from ablatory.studies.naming import reproducing
from ablatory.studies.sweeps.design import TIMED
from ablatory.studies.sweeps.preflight import SweepPreflight
from ablatory.studies.sweeps.sampling import chooser
from ablatory.studies.sweeps.space import Dimension
from ablatory.studies.sweeps.trial_store import TrialStore

MOST_STARTS = 3
"""A worker that is killed this often is taken to be out of memory."""
HOPELESS_AFTER = 5
"""A sweep gives up after this many failed runs, if no trial has succeeded."""
SECONDS_BETWEEN_LOOKS = 1.0


@dataclass
class Attempt:
    """A run that is under way, for the trials that drew its point."""

    run: Run
    name: str
    numbers: list[int]
    starts: int = 1
    validations: int = 0
    more: list[Run] = field(default_factory=list)
    """The same run with the sweep's further seeds. Pruning follows the first alone."""

    @property
    def names(self) -> dict[Run, str]:
        return {self.run: self.name} | {x: f"{self.name}, seed {x.config.seed}" for x in self.more}


class Search:
    def __init__(
        self,
        preflight: SweepPreflight,
        trial_store: TrialStore,
        scheduler: RunScheduler,
        label: str,
        can_time: bool,
    ) -> None:
        self.preflight, self.trial_store, self.scheduler, self.label = (
            preflight,
            trial_store,
            scheduler,
            label,
        )
        self.sweep = preflight.sweep
        self.is_timed = can_time and any(x.name in TIMED for x in self.sweep.objectives)
        self.attempts: dict[str, Attempt] = {}
        self.obstacle: str | None = None
        """What keeps trials from running, though nothing is wrong with their points."""
        self.left = preflight.trials - len(trial_store.trials())
        self._failures: list[str] = []
        self._next_look = 0.0

    @property
    def gave_up(self) -> str | None:
        if self.obstacle or len(self._failures) < HOPELESS_AFTER:
            return self.obstacle
        if any(trial.state == TrialState.COMPLETE for trial in self.trial_store.trials()):
            return None
        return (
            f"{len(self._failures)} runs failed and none succeeded; the last: {self._failures[-1]}"
        )

    def is_over(self) -> bool:
        """Other coordinators' trials count too, since one of them may die."""
        if self.attempts or self.gave_up:
            return not self.attempts
        states = Counter(trial.state for trial in self.trial_store.trials())
        begun = states.total() - states[TrialState.WAITING]
        return begun >= self.preflight.trials and not states[TrialState.RUNNING]

    def begin(self) -> bool:
        """Begin one more trial, if there is one to take."""
        if self.gave_up or time.monotonic() < self._next_look:
            return False
        if (trial := self.trial_store.take(self.preflight.trials)) is None:
            self._next_look = time.monotonic() + SECONDS_BETWEEN_LOOKS
            return False
        history = self.trial_store.trials()
        self.left = self.preflight.trials - len(history)
        name = f"{self.label}trial {trial.number}"
        overrides = self.sweep.overrides(self._draw(trial, history))
        try:
            plan, seeds = self.scheduler.planner.plan_run, self.sweep.options.seeds[1:]
            run = plan(overrides, self.sweep.shared)
            more = [plan([*overrides, Override("seed", x)], self.sweep.shared) for x in seeds]
        except InputError as error:
            say(f"{name}: impossible: {error}")
            self._end([trial.number], TrialState.FAIL, reason=without_folders(str(error)))
            return True
        self.trial_store.note(trial.number, run=run.id, overrides=reproducing(run.overrides))
        if twin := next((each for each in history if _settles(each, run)), None):
            self._repeat(trial.number, twin)
        elif attempt := self.attempts.get(run.id):
            attempt.numbers.append(trial.number)
        else:
            self.attempts[run.id] = attempt = Attempt(run, name, [trial.number], more=more)
            self.scheduler.to_load |= {run} if self.is_timed else set()
            self.scheduler.add(attempt.names)
        return True

    def follow(self) -> bool:
        """Act on the news of each attempt, and say whether any has ended."""
        scheduler, before = self.scheduler, len(self.attempts)
        for attempt in list(self.attempts.values()):
            validated, waiting = self._report(attempt), self._waiting(attempt)
            if not waiting:
                if not self.is_timed:
                    self.complete(attempt, speed=Speed())
            elif failures := [x for run in waiting if (x := scheduler.failures.get(run.id))]:
                self._fail(attempt, failures[0])
            elif lost := {run: x for run, x in waiting.items() if run.id not in scheduler.open}:
                scheduler.add(lost)  # another row has pruned the same run
            elif validated and self._is_unpromising(attempt):
                self._prune(attempt)
        return len(self.attempts) < before

    def untimed(self) -> list[Attempt]:
        return [each for each in self.attempts.values() if not self._waiting(each)]

    def complete(self, attempt: Attempt, speed: Speed) -> None:
        result, *_ = results = [self.scheduler.results[run.id] for run in attempt.names]
        try:
            values = [
                fmean(x.value(each, speed) for each in results) for x in self.sweep.objectives
            ]
        except InputError as error:
            self._stop_at(attempt, str(error))
            return
        if self.sweep.options.pruner != "none" and not attempt.validations:
            warn(f"Nothing is pruned unless runs log {self.sweep.objectives[0].name} as they go.")
        updates = dict.fromkeys(["updates", "planned_updates"], result.cost.updates)
        self._close(attempt, TrialState.COMPLETE, values, hardware=speed.get("hardware"), **updates)

    def _waiting(self, attempt: Attempt) -> dict[Run, str]:
        return {run: x for run, x in attempt.names.items() if run.id not in self.scheduler.results}

    def _drop(self, attempt: Attempt, reason: str) -> None:
        for run in (run for run in attempt.names if run.id in self.scheduler.open):
            self.scheduler.drop(run, reason)

    def _draw(self, trial: FrozenTrial, history: list[FrozenTrial]) -> Json:
        """A resumed trial keeps what it has drawn, and one queued in Optuna what it was given."""
        propose = chooser(self.sweep, trial.number, history)
        given = trial.system_attrs.get("fixed_params", {})

        def choose(dimension: Dimension) -> Any:
            if dimension.name in trial.params:
                return trial.params[dimension.name]
            value = given[dimension.name] if dimension.name in given else propose(dimension)
            self.trial_store.set(trial.number, dimension, value)
            return value

        return self.sweep.space.draw(choose)

    def _repeat(self, number: int, twin: FrozenTrial) -> None:
        self.trial_store.report(number, [x for _, x in sorted(twin.intermediate_values.items())])
        self._end([number], twin.state, twin.values, **twin.user_attrs)

    def _report(self, attempt: Attempt) -> bool:
        """Report any new validation, and say if there was one. Several objectives have none."""
        objective, *others = self.sweep.objectives
        if others or self.is_timed:
            return False
        curve = objective.so_far(self.scheduler.curve(attempt.run), self.preflight.stand_in)
        if len(curve) <= attempt.validations:
            return False
        attempt.validations = len(curve)
        for number in attempt.numbers:
            self.trial_store.report(number, curve)
        return True

    def _is_unpromising(self, attempt: Attempt) -> bool:
        """Ask the pruner, unless the run's training is over and has nothing left to save."""
        step, states = attempt.run.main_step, self.scheduler.states
        progress = states.progress.get(step) if step in states.running else None
        saves = progress is not None and progress["update"] != progress["total"]
        return saves and self.trial_store.should_prune(attempt.numbers[0])

    def _prune(self, attempt: Attempt) -> None:
        progress = self.scheduler.states.progress[attempt.run.main_step]
        reason = f"pruned at update {progress['update']}"
        reason += f" of {progress['total']}" if progress["total"] else ""
        say(f"{attempt.name}: {reason}")
        self._drop(attempt, reason)
        notes = {"updates": progress["update"], "planned_updates": progress["total"]}
        self._close(attempt, TrialState.PRUNED, None, reason=reason, **notes)

    def _fail(self, attempt: Attempt, failure: Failure) -> None:
        if failure["status"] == "killed" and attempt.starts < MOST_STARTS:
            attempt.starts += 1
            say(f"{attempt.name}: resuming")
            waiting = self._waiting(attempt).items()
            self.scheduler.add({x: name for x, name in waiting if x.id not in self.scheduler.open})
            return
        reason = without_folders(failure["reason"])
        shared = not self.preflight.shared_steps.isdisjoint(self.scheduler.states.failed)
        if shared or failure["status"] in ("cancelled", "blocked"):
            self._stop_at(attempt, reason)
        else:
            self._drop(attempt, "another seed of its trial failed")
            self._close(attempt, TrialState.FAIL, None, reason=reason)
            self._failures.append(reason)

    def _stop_at(self, attempt: Attempt, obstacle: str) -> None:
        self.obstacle = obstacle
        del self.attempts[attempt.run.id]
        for number in attempt.numbers:
            self.trial_store.release(number)  # the next command resumes it

    def _close(
        self, attempt: Attempt, state: TrialState, values: list[float] | None, **notes: Any
    ) -> None:
        del self.attempts[attempt.run.id]
        self._end(attempt.numbers, state, values, **notes)

    def _end(
        self, numbers: list[int], state: TrialState, values: list[float] | None = None, **notes: Any
    ) -> None:
        for number in numbers:
            self.trial_store.note(number, **{key: x for key, x in notes.items() if x is not None})
            self.trial_store.tell(number, state, values)


def _settles(trial: FrozenTrial, run: Run) -> bool:
    decided = trial.state in (TrialState.COMPLETE, TrialState.PRUNED)
    return decided and trial.user_attrs.get("run") == run.id
