"""`study`: rows by seeds, to their table."""

from collections.abc import Sequence
from typing import Unpack

from ablatory.config.overrides import Override
from ablatory.files import Json, Paths
from ablatory.notices import collecting_warnings
from ablatory.recipes.choosing import RecipeFlags, choose_recipe
from ablatory.studies.design import Study, design_study
from ablatory.studies.matching import matched
from ablatory.studies.recipe import Recipe
from ablatory.studies.request_file import recipe_keys
from ablatory.studies.runner import StudyRunner


@collecting_warnings()
def study(
    *words: str,
    config_dir: Paths = (),
    dry_run: bool = False,
    fresh: bool = False,
    **flags: Unpack[RecipeFlags],
) -> Json:
    """Run rows by seeds, and write the report. `words` are a study's name, overrides, or both.

    ablatory.study("hidden=64,256", "seed=1,2,3", function="train.main")
    """
    recipe, designed = _design(words, config_dir, flags)
    runner = StudyRunner(designed, recipe, fresh)
    if not designed.tune:
        return runner.preview() if dry_run else dict(runner.run())
    from ablatory.studies.tuning import Tuning  # only now, since Optuna is slow to import

    tuning = Tuning(designed, recipe, runner.command)
    if dry_run:
        preview = runner.preview()
        return preview | {"warnings": [tuning.note(), *preview["warnings"]]}
    return dict(StudyRunner(tuning.tuned_study(fresh), recipe, fresh).run())


def row_configs(
    *words: str, config_dir: Paths = (), **flags: Unpack[RecipeFlags]
) -> dict[str, Json]:
    """Return the config of each row's first seed by label, as `study --cfg job` prints them."""
    recipe, designed = _design(words, config_dir, flags)
    seed = [Override("seed", seed) for seed in (designed.seeds or [])[:1]]
    return {
        row.label: recipe.shown_config([*row.overrides, *seed], designed.shared)
        for row in designed.variants
    }


def _design(words: Sequence[str], config_dir: Paths, flags: RecipeFlags) -> tuple[Recipe, Study]:
    words = list(map(str, words))
    recipe = choose_recipe(config_dir, flags, recipe_keys("study", words))
    return recipe, matched(design_study(words, recipe), recipe)
