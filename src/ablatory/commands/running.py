"""`train` and `study`."""

from ablatory.config.budget import AUTO
from ablatory.config.compose import Composer
from ablatory.config.overrides import Override, parse_override
from ablatory.config.tree import apply
from ablatory.corpora.corpus import notices
from ablatory.files import Json, Paths, listed
from ablatory.notices import collecting_warnings, warnings_so_far
from ablatory.pipeline.catalog import StoredRun
from ablatory.pipeline.planner import Planner
from ablatory.pipeline.store import Store
from ablatory.pipeline.teacher import spelt_out
from ablatory.reporting.cautions import seen_in_training
from ablatory.studies.conduct import Conductor
from ablatory.studies.design import design_study
from ablatory.studies.execution import Execution
from ablatory.studies.naming import is_shared


@collecting_warnings()
def train(
    *overrides: str,
    config_dir: Paths = (),
    dry_run: bool = False,
    fresh: bool = False,
    weights: bool = False,
) -> Json:
    """Make whatever steps one run lacks, and describe it. A run that fails has that `status`.

    A run that has its scores lacks nothing, unless its `weights` are asked for.
    """
    planner = Planner(Composer(listed(config_dir)), Store())
    parsed = list(map(parse_override, overrides))
    run = planner.plan(parsed)
    name = " ".join(str(each) for each in parsed if not is_shared(each.key))
    execution = Execution(planner, [run], None, fresh, to_load=[run] if weights else [])
    execution.add({run: name if 0 < len(name) <= 60 else run.id})
    if dry_run:
        return execution.preview() | {"id": run.id, "config": run.config.written()}
    with execution.opened():
        execution.run()
    status = "failed" if execution.failures else "done"
    warnings = [*notices(run.config.data.model_dump()), *warnings_so_far(), *execution.notes]
    if (record := execution.records.get(run.id)) and record.run["seen_in_training"]:
        warnings.append(f"{seen_in_training(record.run)}.")
    return StoredRun(planner.store, run.id).describe(status) | {
        "config": run.config.written(),
        "steps": execution.steps(),
        "warnings": warnings,
    }


@collecting_warnings()
def study(*words: str, config_dir: Paths = (), dry_run: bool = False, fresh: bool = False) -> Json:
    """Run rows by seeds, and write the report. `words` are a study's name, overrides, or both."""
    folders = listed(config_dir)
    planner = Planner(Composer(folders), Store())
    designed = design_study(list(map(str, words)), planner.composer)
    conductor = Conductor(designed, planner, folders, fresh)
    if not designed.tune:
        return conductor.preview() if dry_run else conductor.conduct()

    from ablatory.studies.tuning import Tuning  # only now, since Optuna is slow to import

    tuning = Tuning(designed, planner, conductor.command)
    if dry_run:
        return conductor.preview() | {"warnings": [tuning.note()]}
    return Conductor(tuning.tuned_study(fresh), planner, folders, fresh).conduct()


def run_config(*overrides: str, config_dir: Paths = ()) -> Json:
    """The checked config of a run, as `train --cfg job` prints it."""
    parsed = list(map(parse_override, overrides))
    return _frozen(Composer(listed(config_dir)), parsed, shared=parsed)


def row_configs(*words: str, config_dir: Paths = ()) -> dict[str, Json]:
    """The config of each row's first seed, by label, as `study --cfg job` prints them."""
    composer = Composer(listed(config_dir))
    designed = design_study(words, composer)
    seed = [Override("seed", seed) for seed in (designed.seeds or [])[:1]]
    return {
        row.label: _frozen(composer, [*row.overrides, *seed], designed.shared)
        for row in designed.variants
    }


def _frozen(composer: Composer, overrides: list[Override], shared: list[Override]) -> Json:
    """Return the config without reading the corpus, so with `auto` for what its size decides."""
    tree = composer.compose(spelt_out(composer.compose(overrides), overrides, shared)).written()
    for key in composer.left_to_corpus(overrides):
        apply(tree, Override(key, AUTO))
    return tree
