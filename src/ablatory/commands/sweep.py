"""`sweep`."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from ablatory.analysis.documents import Trial
from ablatory.analysis.sweep import confirmed
from ablatory.engine.scheduler import RunScheduler
from ablatory.files import Json, Paths
from ablatory.notices import collecting_warnings
from ablatory.recipes.choosing import RecipeFlags, choose_recipe
from ablatory.reports.folder import ReportFolder
from ablatory.reports.sweep.folder import SweepFolder
from ablatory.studies.design import Study
from ablatory.studies.recipe import Recipe
from ablatory.studies.request_file import recipe_keys
from ablatory.studies.runner import StudyRunner
from ablatory.studies.study_file import Options
from ablatory.studies.sweeps.design import design_sweep
from ablatory.studies.sweeps.preflight import SweepPreflight, preflight_of
from ablatory.studies.sweeps.runner import Assignment, run_sweeps
from ablatory.studies.variants import Variant


@collecting_warnings()
def sweep(
    *words: str,
    config_dir: Paths = (),
    dry_run: bool = False,
    fresh: bool = False,
    **flags: Unpack[RecipeFlags],
) -> Json:
    """Search for settings, and write the report. `words` are a sweep's name, overrides, or both."""
    recipe, preflight = _preflight(words, config_dir, flags)
    designed, options = preflight.sweep, preflight.sweep.options
    recipe.refuse_unused(preflight.keys, preflight.runs)
    folder = SweepFolder(ReportFolder.named(designed.name).path, recipe.command_flags)
    if dry_run:
        return _preview(preflight, recipe, fresh) | {"report": str(folder.path)}
    reuse = ReportFolder.find(options.reuse).path if options.reuse else None
    command = shlex.join(["ablatory", "sweep", *designed.words, *folder.flags])
    assignment = Assignment(preflight, designed.name, "", folder, reuse, command)
    [results] = run_sweeps([assignment], recipe, designed.name, designed.name, fresh)
    if not (options.confirm and results["best"]):
        return dict(results)
    study = _confirmation(preflight, results["best"])
    earlier = reuse / "confirmed" if reuse else None
    study = replace(study, reuse=str(earlier) if earlier and earlier.exists() else None)
    table = ReportFolder(folder.path / "confirmed")
    found = StudyRunner(study, recipe, fresh, table, command).run()
    return dict(folder.write(confirmed(folder.read(), found["rows"][0])))


def trial_config(*words: str, config_dir: Paths = (), **flags: Unpack[RecipeFlags]) -> Json:
    """Return the config of a trial that might be drawn, as `sweep --cfg job` prints it."""
    return _preflight(words, config_dir, flags)[1].runs[0].config.written()


def _preflight(
    words: Sequence[str], config_dir: Paths, flags: RecipeFlags
) -> tuple[Recipe, SweepPreflight]:
    words = list(map(str, words))
    recipe = choose_recipe(config_dir, flags, recipe_keys("sweep", words))
    return recipe, preflight_of(design_sweep(words, recipe), recipe)


def _confirmation(preflight: SweepPreflight, best: Trial) -> Study:
    """The winner's own score is the best of many draws, so it is tried on seeds of its own."""
    designed = preflight.sweep
    seed = max(designed.options.seeds, default=preflight.runs[0].config.seed)
    overrides = [each for each in designed.overrides(best["params"]) if each.key != "seed"]
    return Study(
        name=f"{designed.name} confirmed",
        options=Options(
            question=f"How does trial {best['number']} of {designed.name} do on fresh seeds?"
        ),
        variants=[Variant(f"trial {best['number']}", overrides)],
        shared=designed.shared,
        seeds=[seed + 1 + index for index in range(designed.options.confirm)],
    )


def _preview(preflight: SweepPreflight, recipe: Recipe, fresh: bool) -> Json:
    """Later trials depend on earlier ones, so one that might be drawn stands for them all."""
    scheduler = RunScheduler(recipe, preflight.runs, None, fresh, more=preflight.trials)
    scheduler.add({preflight.runs[0]: "a trial"})
    preview = scheduler.preview()
    note = f"This is the plan of one trial; the sweep has {preflight.trials} in all."
    return preview | {
        "name": preflight.sweep.name,
        "planned": preflight.trials,
        "definition": preflight.definition,
        "warnings": [note, *preview["warnings"]],
    }
