"""One sweep's trials as runs: it begins them, follows them, and tells Optuna how they ended."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.notices import say
from ablatory.pipeline.planner import Run
from ablatory.reporting.paths import without_folders
from ablatory.studies.execution import Execution
from ablatory.studies.naming import reproducing
from ablatory.studies.sweeps.ledger import Ledger
from ablatory.studies.sweeps.objectives import TIMED
from ablatory.studies.sweeps.sampling import chooser
from ablatory.studies.sweeps.space import Dimension
from ablatory.studies.sweeps.survey import Survey

MOST_STARTS = 3
"""A worker that is killed this often is taken to be out of memory."""
HOPELESS_AFTER = 5
"""Failed runs, if no trial has ever succeeded."""
SECONDS_BETWEEN_LOOKS = 1.0


@dataclass
class Attempt:
    """A run that is under way, for the trials that drew its point."""

    run: Run
    name: str
    numbers: list[int]
    starts: int = 1
    validations: int = 0


class Search:
    def __init__(self, survey: Survey, ledger: Ledger, execution: Execution, label: str) -> None:
        self.survey, self.ledger, self.execution, self.label = survey, ledger, execution, label
        self.sweep = survey.sweep
        self.attempts: dict[str, Attempt] = {}
        self.obstacle: str | None = None
        """What keeps trials from running, though nothing is wrong with their points."""
        self.left = survey.trials - len(ledger.trials())
        self._failures: list[str] = []
        self._next_look = 0.0

    @property
    def gave_up(self) -> str | None:
        if self.obstacle or len(self._failures) < HOPELESS_AFTER:
            return self.obstacle
        if any(trial.state == TrialState.COMPLETE for trial in self.ledger.trials()):
            return None
        return (
            f"{len(self._failures)} runs failed and none succeeded; the last: {self._failures[-1]}"
        )

    @property
    def is_timed(self) -> bool:
        return any(objective.name in TIMED for objective in self.sweep.objectives)

    def is_over(self) -> bool:
        """Other coordinators' trials count too, since one of them may die."""
        if self.attempts or self.gave_up:
            return not self.attempts
        states = Counter(trial.state for trial in self.ledger.trials())
        begun = states.total() - states[TrialState.WAITING]
        return begun >= self.survey.trials and not states[TrialState.RUNNING]

    def begin(self) -> bool:
        """One more trial, if there is one to take."""
        if self.gave_up or time.monotonic() < self._next_look:
            return False
        if (trial := self.ledger.take(self.survey.trials)) is None:
            self._next_look = time.monotonic() + SECONDS_BETWEEN_LOOKS
            return False
        history = self.ledger.trials()
        self.left = self.survey.trials - len(history)
        name = f"{self.label}trial {trial.number}"
        overrides = self.sweep.overrides(self._draw(trial, history))
        try:
            run = self.execution.planner.plan(overrides, self.sweep.shared)
        except InputError as error:
            say(f"{name}: impossible: {error}")
            self._end([trial.number], TrialState.FAIL, reason=without_folders(str(error)))
            return True
        self.ledger.note(trial.number, run=run.id, overrides=reproducing(run.overrides))
        if twin := next((each for each in history if _settles(each, run)), None):
            self._repeat(trial.number, twin)
        elif attempt := self.attempts.get(run.id):
            attempt.numbers.append(trial.number)
        else:
            self.attempts[run.id] = Attempt(run, name, [trial.number])
            self.execution.to_load |= {run} if self.is_timed else set()
            self.execution.add({run: name})
        return True

    def follow(self) -> bool:
        """Act on the news of each attempt, and say whether any has ended."""
        execution, before = self.execution, len(self.attempts)
        for run_id, attempt in list(self.attempts.items()):
            validated = self._report(attempt)
            if run_id in execution.records:
                if not self.is_timed:
                    self.complete(attempt, speed={})
            elif failure := execution.failures.get(run_id):
                self._fail(attempt, failure)
            elif run_id not in execution.open:  # another row has pruned the same run
                execution.add({attempt.run: attempt.name})
            elif validated and self._is_unpromising(attempt):
                self._prune(attempt)
        return len(self.attempts) < before

    def untimed(self) -> list[Attempt]:
        return [each for each in self.attempts.values() if each.run.id in self.execution.records]

    def complete(self, attempt: Attempt, speed: Json) -> None:
        run = self.execution.records[attempt.run.id].run
        values = [objective.value(run, speed) for objective in self.sweep.objectives]
        updates = run["train"]["updates"]
        notes = {"updates": updates, "planned_updates": updates, "hardware": speed.get("hardware")}
        self._close(attempt, TrialState.COMPLETE, values, **notes)

    def _draw(self, trial: FrozenTrial, history: list[FrozenTrial]) -> Json:
        """A resumed trial keeps what it has drawn, and one queued in Optuna what it was given."""
        propose = chooser(self.sweep, trial.number, history)
        given = trial.system_attrs.get("fixed_params", {})

        def choose(dimension: Dimension) -> Any:
            if dimension.name in trial.params:
                return trial.params[dimension.name]
            value = given[dimension.name] if dimension.name in given else propose(dimension)
            self.ledger.set(trial.number, dimension, value)
            return value

        return self.sweep.space.draw(choose)

    def _repeat(self, number: int, twin: FrozenTrial) -> None:
        self.ledger.report(number, [x for _, x in sorted(twin.intermediate_values.items())])
        self._end([number], twin.state, twin.values, **twin.user_attrs)

    def _report(self, attempt: Attempt) -> bool:
        """Whether there was a new validation. Optuna takes none with several objectives."""
        objective, *others = self.sweep.objectives
        if others or self.is_timed:
            return False
        curve = objective.so_far(
            self.execution.curve(attempt.run), attempt.run.config.trainer.monitor
        )
        if len(curve) <= attempt.validations:
            return False
        attempt.validations = len(curve)
        for number in attempt.numbers:
            self.ledger.report(number, curve)
        return True

    def _is_unpromising(self, attempt: Attempt) -> bool:
        """A run whose training is over has nothing left to save."""
        progress = self._progress(attempt)
        training = attempt.run.named_steps["train"] in self.execution.board.running
        saves = training and progress["update"] < progress["total"]
        return saves and self.ledger.should_prune(attempt.numbers[0])

    def _prune(self, attempt: Attempt) -> None:
        progress = self._progress(attempt)
        reason = f"pruned at update {progress['update']} of {progress['total']}"
        say(f"{attempt.name}: {reason}")
        self.execution.drop(attempt.run, reason)
        notes = {"updates": progress["update"], "planned_updates": progress["total"]}
        self._close(attempt, TrialState.PRUNED, None, reason=reason, **notes)

    def _progress(self, attempt: Attempt) -> Json:
        return self.execution.board.progress.get(attempt.run.named_steps["train"], {})

    def _fail(self, attempt: Attempt, failure: Json) -> None:
        if failure["status"] == "killed" and attempt.starts < MOST_STARTS:
            attempt.starts += 1
            say(f"{attempt.name}: resuming")
            self.execution.add({attempt.run: attempt.name})
            return
        reason = without_folders(failure["reason"])
        shared = not self.survey.shared_steps.isdisjoint(self.execution.board.failed)
        if shared or failure["status"] in ("cancelled", "blocked"):
            self.obstacle = reason
            del self.attempts[attempt.run.id]
            for number in attempt.numbers:
                self.ledger.release(number)  # the next command resumes it
        else:
            self._close(attempt, TrialState.FAIL, None, reason=reason)
            self._failures.append(reason)

    def _close(
        self, attempt: Attempt, state: TrialState, values: list[float] | None, **notes: Any
    ) -> None:
        del self.attempts[attempt.run.id]
        self._end(attempt.numbers, state, values, **notes)

    def _end(
        self, numbers: list[int], state: TrialState, values: list[float] | None = None, **notes: Any
    ) -> None:
        for number in numbers:
            self.ledger.note(number, **{key: x for key, x in notes.items() if x is not None})
            self.ledger.tell(number, state, values)


def _settles(trial: FrozenTrial, run: Run) -> bool:
    decided = trial.state in (TrialState.COMPLETE, TrialState.PRUNED)
    return decided and trial.user_attrs.get("run") == run.id
