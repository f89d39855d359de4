"""`sweep`."""

import shlex
from dataclasses import replace

from ablatory.config.compose import Composer
from ablatory.files import Json, Paths, listed
from ablatory.notices import collecting_warnings
from ablatory.pipeline.planner import Planner
from ablatory.pipeline.store import Store
from ablatory.reporting.folder import ReportFolder
from ablatory.reporting.sweep.folder import SweepFolder
from ablatory.reporting.sweep.results import confirmed
from ablatory.studies.conduct import Conductor
from ablatory.studies.design import Study
from ablatory.studies.execution import Execution
from ablatory.studies.naming import config_flags
from ablatory.studies.rows import Variant
from ablatory.studies.study_file import Options
from ablatory.studies.sweeps.conduct import Assignment, conduct_sweeps
from ablatory.studies.sweeps.design import design_sweep
from ablatory.studies.sweeps.survey import Survey, refuse_idle_dimensions, survey


@collecting_warnings()
def sweep(*words: str, config_dir: Paths = (), dry_run: bool = False, fresh: bool = False) -> Json:
    """Search for settings, and write the report. `words` are a sweep's name, overrides, or both."""
    folders = listed(config_dir)
    planner = Planner(Composer(folders), Store())
    designed = design_sweep(list(map(str, words)), planner.composer)
    surveyed, options = survey(designed, planner), designed.options
    refuse_idle_dimensions([surveyed])
    folder = SweepFolder(ReportFolder.named(designed.name).path, config_flags(folders))
    if dry_run:
        return _preview(surveyed, planner, fresh) | {"report": str(folder.path)}
    reuse = ReportFolder.find(options.reuse).path if options.reuse else None
    command = shlex.join(["ablatory", "sweep", *designed.words, *folder.flags])
    assignment = Assignment(surveyed, designed.name, "", folder, reuse, command)
    [results] = conduct_sweeps([assignment], planner, designed.name, designed.name, fresh)
    if not (options.confirm and results["best"]):
        return results
    study = _confirmation(surveyed, results["best"])
    earlier = reuse / "confirmed" if reuse else None
    study = replace(study, reuse=str(earlier) if earlier and earlier.exists() else None)
    table = ReportFolder(folder.path / "confirmed")
    found = Conductor(study, planner, folders, fresh, table, command).conduct()
    return folder.write(confirmed(folder.read(), found["rows"][0]))


def trial_config(*words: str, config_dir: Paths = ()) -> Json:
    """That of a trial which might be drawn, as `sweep --cfg job` prints it."""
    planner = Planner(Composer(listed(config_dir)), Store())
    return survey(design_sweep(words, planner.composer), planner).runs[0].config.written()


def _confirmation(surveyed: Survey, best: Json) -> Study:
    """The winner's own score is the best of many draws, so it is tried on seeds of its own."""
    designed, seed = surveyed.sweep, surveyed.runs[0].config.seed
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


def _preview(surveyed: Survey, planner: Planner, fresh: bool) -> Json:
    """Later trials depend on earlier ones, so one that might be drawn stands for them all."""
    execution = Execution(planner, surveyed.runs, None, fresh, more=surveyed.trials)
    execution.add({surveyed.runs[0]: "a trial"})
    preview = execution.preview()
    note = f"This is the plan of one trial; the sweep has {surveyed.trials} in all."
    return preview | {
        "name": surveyed.sweep.name,
        "planned": surveyed.trials,
        "definition": surveyed.definition,
        "warnings": [note, *preview["warnings"]],
    }
