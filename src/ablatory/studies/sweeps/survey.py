"""Plans a sample of a sweep's runs, so that what is wrong with all of them is refused at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ablatory.config.idle import refuse_idle_factors
from ablatory.errors import InputError
from ablatory.files import Json, digest
from ablatory.notices import warn
from ablatory.pipeline.planner import Planner, Run, Step
from ablatory.reporting.curves import kind_of_loss
from ablatory.studies.sweeps.design import Sweep
from ablatory.studies.sweeps.objectives import DIRECTED, Objective
from ablatory.studies.sweeps.sampling import at_random

POINTS = 64
ENOUGH_TO_CONDEMN = 8


@dataclass(frozen=True)
class Survey:
    sweep: Sweep
    runs: list[Run]
    trials: int

    @property
    def definition(self) -> Json:
        """What must stay the same for trials to compare."""
        return {
            "space": [dimension.describe() for dimension in self.sweep.space.dimensions],
            "objectives": [objective._asdict() for objective in self.sweep.objectives],
            "grid": self.sweep.options.sampler == "grid",
            "runs": digest([run.id for run in self.runs]),
        }

    @cached_property
    def shared_steps(self) -> set[Step]:
        """Those that every trial needs."""
        common = set.intersection(*(set(run.steps) for run in self.runs))
        return common if len({run.id for run in self.runs}) > 1 else set()


def survey(sweep: Sweep, planner: Planner) -> Survey:
    _check_names(sweep, planner)
    runs: list[Run] = []
    faults: list[tuple[Json, str | None]] = []
    for point in (sweep.space.draw(at_random(0, number)) for number in range(POINTS)):
        try:
            runs.append(planner.plan(sweep.overrides(point), sweep.shared))
            faults.append((point, None))
        except InputError as error:
            faults.append((point, str(error)))
    if not runs:
        raise InputError(f"no trial of this sweep can run: {faults[0][1]}")
    for dimension in sweep.space.dimensions:
        found = [fault or "" for point, fault in faults if dimension.name in point]
        blamed = found and all(dimension.key.lstrip("+") in fault for fault in found)
        if blamed and (len(found) >= ENOUGH_TO_CONDEMN or found[0].startswith("unknown")):
            raise InputError(f"no trial that draws {dimension.name} can run: {found[0]}")
    for objective in sweep.objectives:
        objective.check(set.intersection(*(set(run.config.metrics) for run in runs)))
    _check_losses(sweep, runs)
    objectives = [_directed(text, runs[0], planner) for text in sweep.options.objective]
    sweep = replace(sweep, options=sweep.options.model_copy(update={"objective": objectives}))
    return Survey(sweep, runs, sweep.count_trials())


def refuse_idle_dimensions(surveys: Sequence[Survey]) -> None:
    """Of one sweep, as surveyed for each row that it tunes."""
    keys = [dimension.key for dimension in surveys[0].sweep.space.dimensions]
    refuse_idle_factors(keys, [run.config for each in surveys for run in each.runs])


def _directed(objective: str, run: Run, planner: Planner) -> str:
    """Spell out the direction of a metric that declares `lower_is_better`, unless one is given."""
    metric = run.config.metrics.get(Objective.parse(objective).name)
    if metric is None or DIRECTED.fullmatch(objective):
        return objective
    with planner.own_code.importable():
        built = metric.build(planner.corpus(run.config)[1])
    is_lower = getattr(built, "lower_is_better", False)
    return f"minimize({objective})" if is_lower else objective


def _check_losses(sweep: Sweep, runs: Sequence[Run]) -> None:
    """A loss cannot rank trials for which it measures different things."""
    kinds = sorted({kind_of_loss(x.config.tree(), x.config.tokenizer.vocab_size) for x in runs})
    is_objective = any(objective.name == "loss" for objective in sweep.objectives)
    if is_objective and len(kinds) > 1:
        warn(
            f"The trials' losses do not compare ({'; '.join(kinds)}), so they name no winner "
            "between those; choose a metric as sweep.objective."
        )


def _check_names(sweep: Sweep, planner: Planner) -> None:
    """A misspelt option must not pass for an impossible combination, or a condition never met."""
    composer, dimensions = planner.composer, sweep.space.dimensions
    conditions = [x for each in dimensions for either in each.conditions for x in either]
    choices = [
        each.override(value)
        for each in dimensions
        if composer.options(each.key)
        for value in each.values()
    ]
    for choice in filter(composer.is_choice, [*choices, *conditions]):
        composer.check_options([choice])
    given = {each.key for each in dimensions} | {each.key for each in sweep.space.base}
    for condition in conditions:
        if condition.key not in given and not composer.knows(condition.key):
            raise InputError(f"when: '{condition}' names a key that no run has")
