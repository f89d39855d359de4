"""One sweep's trials in Optuna's storage, which several coordinators may share."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

import optuna
from optuna.trial import FrozenTrial, TrialState, create_trial

from ablatory.analysis.documents import Definition, Trial
from ablatory.errors import InputError
from ablatory.studies.sweeps.design import Sweep
from ablatory.studies.sweeps.sampling import pruner_for
from ablatory.studies.sweeps.space import Dimension
from ablatory.studies.sweeps.storage import Storage

PARTS = {
    "space": "another space",
    "objectives": "other objectives",
    "grid": "another sampler, and only a grid goes on with a grid",
    "runs": "other runs: its base, data, defaults or code have changed",
}
NOTES = ("run", "overrides", "reason", "updates", "planned_updates", "hardware")

optuna.logging.set_verbosity(optuna.logging.ERROR)


class TrialStore:
    def __init__(self, storage: Storage, name: str, sweep: Sweep, definition: Definition) -> None:
        self.storage, self.name, self.sweep = storage, name, sweep
        self._held: set[int] = set()
        with storage.alone(name):
            self._make_way(definition)
            self.study = optuna.create_study(
                storage=storage.optuna,
                study_name=name,
                sampler=optuna.samplers.RandomSampler(),  # never asked
                pruner=pruner_for(sweep.options),
                directions=[objective.direction for objective in sweep.objectives],
                load_if_exists=True,
            )
            if "definition" not in self.study.user_attrs:
                self.study.set_user_attr("definition", definition)
        self._id = storage.optuna.get_study_id_from_name(name)

    def trials(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False)

    def take(self, total: int) -> FrozenTrial | None:
        """Take a trial whose coordinator has died, or else a new one while there are too few."""
        with self.storage.alone(self.name):
            trials = self.trials()
            for trial in trials:
                if trial.state == TrialState.RUNNING and self._hold(trial.number):
                    if self._trial(trial.number).state == TrialState.RUNNING:
                        return self._trial(trial.number)
                    self.release(trial.number)  # its coordinator has just finished it
            if sum(trial.state != TrialState.WAITING for trial in trials) >= total:
                return None
            self._hold(number := self.study.ask().number)
            return self._trial(number)

    def set(self, number: int, dimension: Dimension, value: Any) -> None:
        spread = dimension.distribution
        self.storage.optuna.set_trial_param(
            self._trial_id(number), dimension.name, spread.to_internal_repr(value), spread
        )

    def note(self, number: int, **notes: Any) -> None:
        for key, value in notes.items():
            self.storage.optuna.set_trial_user_attr(self._trial_id(number), key, value)

    def report(self, number: int, curve: list[float]) -> None:
        for step in range(len(self._trial(number).intermediate_values), len(curve)):
            self.storage.optuna.set_trial_intermediate_value(
                self._trial_id(number), step + 1, curve[step]
            )

    def should_prune(self, number: int) -> bool:
        return self.study.pruner.prune(self.study, self._trial(number))

    def tell(self, number: int, state: TrialState, values: list[float] | None = None) -> None:
        self.storage.optuna.set_trial_state_values(self._trial_id(number), state, values)
        self.release(number)

    def adopt(self, described: list[Trial]) -> None:
        """Go on from a report's trials, where this storage has fewer."""
        spreads = {each.name: each.distribution for each in self.sweep.space.dimensions}
        with self.storage.alone(self.name):
            for trial in described[len(self.trials()) :]:
                adopted = create_trial(
                    state=TrialState[trial["state"].upper()],
                    values=trial["values"],
                    params=trial["params"],
                    distributions={name: spreads[name] for name in trial["params"]},
                    user_attrs={
                        key: x for key, x in trial.items() if key in NOTES and x is not None
                    },
                    intermediate_values=dict(enumerate(trial["curve"], 1)),
                )
                self.study.add_trial(adopted)

    def _make_way(self, definition: Definition) -> None:
        """Refuse another sweep's name. One whose trials have all failed starts over."""
        with suppress(KeyError):
            earlier = optuna.load_study(study_name=self.name, storage=self.storage.optuna)
            before: Mapping[str, object] = earlier.user_attrs.get(
                "definition", {} if earlier.trials else dict(definition)
            )
            changed = [
                text for key, text in PARTS.items() if before.get(key) != dict(definition)[key]
            ]
            fruitless = all(map(self._came_to_nothing, earlier.trials))
            if changed and not fruitless:
                raise InputError(
                    f"the sweep '{self.name}' was begun with {changed[0]}. Its trials would not "
                    "compare with new ones: undo the change, or give it another sweep.name"
                )
            if changed or {trial.state for trial in earlier.trials} == {TrialState.FAIL}:
                optuna.delete_study(study_name=self.name, storage=self.storage.optuna)

    def _came_to_nothing(self, trial: FrozenTrial) -> bool:
        if trial.state != TrialState.RUNNING or trial.intermediate_values:
            return trial.state == TrialState.FAIL
        if abandoned := self._hold(trial.number):
            self.release(trial.number)
        return abandoned

    def _hold(self, number: int) -> bool:
        if number in self._held or not self.storage.locks.take(f"{self.name}/{number}", wait=False):
            return False
        self._held.add(number)
        return True

    def release(self, number: int) -> None:
        self._held.remove(number)
        self.storage.locks.free(f"{self.name}/{number}")

    def _trial_id(self, number: int) -> int:
        return self.storage.optuna.get_trial_id_from_study_id_trial_number(self._id, number)

    def _trial(self, number: int) -> FrozenTrial:
        return self.storage.optuna.get_trial(self._trial_id(number))


def describe(trial: FrozenTrial) -> Trial:
    """Return a trial as a report keeps it. Only a complete trial has a value."""
    values = trial.values if trial.state == TrialState.COMPLETE else None
    described = {
        "number": trial.number,
        "state": trial.state.name.lower(),
        "params": trial.params,
        "value": values[0] if values else None,
        "values": values,
        "repeats": None,
        **{key: trial.user_attrs.get(key) for key in NOTES},
        "curve": [value for _, value in sorted(trial.intermediate_values.items())],
    }
    return cast(Trial, described)
