"""Plans a sample of a sweep's runs, so that what is wrong with all of them is refused at once."""

from dataclasses import dataclass, replace
from functools import cached_property

from ablatory.analysis.documents import Definition
from ablatory.engine.planner import Run
from ablatory.engine.step import Step
from ablatory.errors import InputError
from ablatory.files import Json, digest
from ablatory.studies.recipe import Recipe
from ablatory.studies.sweeps.design import DIRECTED, TIMED, Objective, Sweep
from ablatory.studies.sweeps.sampling import at_random

POINTS = 64
ENOUGH_TO_CONDEMN = 8


@dataclass(frozen=True)
class SweepPreflight:
    sweep: Sweep
    runs: list[Run]
    trials: int
    stand_in: Objective | None
    """What pruning follows where a curve lacks the objective."""

    @property
    def definition(self) -> Definition:
        return {
            "space": [dimension.describe() for dimension in self.sweep.space.dimensions],
            "objectives": [
                {"name": x.name, "direction": x.direction} for x in self.sweep.objectives
            ],
            "grid": self.sweep.options.sampler == "grid",
            "runs": digest([*(run.id for run in self.runs), *self.sweep.options.seeds[1:]]),
        }

    @property
    def keys(self) -> list[str]:
        return [dimension.key for dimension in self.sweep.space.dimensions]

    @cached_property
    def shared_steps(self) -> set[Step]:
        """The steps that every trial needs."""
        common = set.intersection(*(set(run.steps) for run in self.runs))
        return common if len({run.id for run in self.runs}) > 1 else set()


def preflight_of(sweep: Sweep, recipe: Recipe) -> SweepPreflight:
    _check_names(sweep, recipe)
    runs: list[Run] = []
    faults: list[tuple[Json, str | None]] = []
    for point in (sweep.space.draw(at_random(0, number)) for number in range(POINTS)):
        try:
            runs.append(recipe.plan_run(sweep.overrides(point), sweep.shared))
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
    recipe.check_objectives([objective.name for objective in sweep.objectives], runs)
    objectives = [_directed(text, sweep, runs[0], recipe) for text in sweep.options.objective]
    sweep = replace(sweep, options=sweep.options.model_copy(update={"objective": objectives}))
    watched = {recipe.watched_metric(run) for run in runs}
    name = watched.pop() if len(watched) == 1 else None
    stand_in = Objective.parse(_directed(name, sweep, runs[0], recipe)) if name else None
    return SweepPreflight(sweep, runs, sweep.count_trials(), stand_in)


def _directed(objective: str, sweep: Sweep, run: Run, recipe: Recipe) -> str:
    """Spell out the objective's direction, unless it has one."""
    name = Objective.parse(objective).name
    if DIRECTED.fullmatch(objective) or (recipe.can_time and name in (*TIMED, "parameters")):
        return objective
    is_lower = sweep.options.directions.get(name, recipe.lower_is_better(name, run))
    if is_lower is None:
        raise InputError(
            f"say which way {name} is better, as sweep.maximize=[{name}] or sweep.minimize=[{name}]"
        )
    return f"{'minimize' if is_lower else 'maximize'}({name})"


def _check_names(sweep: Sweep, recipe: Recipe) -> None:
    """A misspelt option must not pass for an impossible combination, or a condition never met."""
    composer, dimensions = recipe.composer, sweep.space.dimensions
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
