"""`train`: one run."""

from typing import Unpack

from ablatory.config.overrides import parse_override
from ablatory.engine.scheduler import RunScheduler
from ablatory.files import Json, Paths
from ablatory.notices import collecting_warnings, warnings_so_far
from ablatory.recipes.choosing import RecipeFlags, choose_recipe
from ablatory.studies.naming import is_shared


@collecting_warnings()
def train(
    *overrides: str,
    config_dir: Paths = (),
    dry_run: bool = False,
    fresh: bool = False,
    weights: bool = False,
    **flags: Unpack[RecipeFlags],
) -> Json:
    """Make whatever steps one run lacks, and describe it. A run that fails has that `status`.

    A run that has its scores lacks nothing, unless its `weights` are asked for.
    """
    recipe, parsed = choose_recipe(config_dir, flags), list(map(parse_override, overrides))
    run = recipe.plan_run(parsed)
    name = " ".join(str(each) for each in parsed if not is_shared(each.key))
    scheduler = RunScheduler(recipe, [run], None, fresh, to_load=[run] if weights else [])
    scheduler.add({run: name if 0 < len(name) <= 60 else run.id})
    if dry_run:
        return scheduler.preview() | {"id": run.id, "config": run.config.written()}
    with scheduler.opened():
        scheduler.run()
    own = recipe.warnings_of(run, scheduler.results.get(run.id))
    return recipe.Stored(recipe.store, run.id).describe(
        "failed" if scheduler.failures else "done"
    ) | {
        "config": run.config.written(),
        "steps": scheduler.steps(),
        "warnings": [*own, *warnings_so_far(), *scheduler.notes],
    }


def run_config(*overrides: str, config_dir: Paths = (), **flags: Unpack[RecipeFlags]) -> Json:
    """Return the checked config of a run, as `train --cfg job` prints it."""
    parsed = list(map(parse_override, overrides))
    return choose_recipe(config_dir, flags).shown_config(parsed, shared=parsed)
