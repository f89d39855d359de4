"""`report`."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ablatory.config.compose import Composer
from ablatory.config.reading import ReadFlags, Reading
from ablatory.config.settings import Natural, Settings, validate
from ablatory.corpora.reading.inputs import read_outputs
from ablatory.errors import InputError
from ablatory.files import Json, Paths, listed
from ablatory.notices import collecting_warnings, warn
from ablatory.pipeline.catalog import StoredRun, all_runs, find_run
from ablatory.pipeline.planner import Planner
from ablatory.pipeline.store import Store
from ablatory.reporting.examples import USUAL_EXAMPLES
from ablatory.reporting.folder import NO_STEPS, RESULTS_FILE, ReportFolder, is_sweep
from ablatory.reporting.layout import Layout
from ablatory.reporting.paths import relative
from ablatory.reporting.requests import find_contrasts, rows_named
from ablatory.reporting.sweep.folder import SweepFolder
from ablatory.studies.design import typed_settings
from ablatory.studies.gathering import Gathering
from ablatory.studies.grouping import rows_of_runs
from ablatory.studies.joining import UNNAMED, joined, with_baseline
from ablatory.studies.metric_names import spelt_as_known
from ablatory.studies.naming import config_flags, folder_name, is_told
from ablatory.studies.study_file import Pairs

EVERY_RUN = "all"


class Options(Settings):
    """`report.*`"""

    examples: Natural | None = None
    name: str | None = None
    question: str | None = None
    baseline: str | int | None = None
    metric: str | None = None
    contrasts: Pairs = []


@collecting_warnings()
def report(
    name: str | Path,
    *more: str | Path,
    systems: Mapping[str, Paths] = {},
    config_dir: Paths = (),
    read: str | Sequence[str] = (),
) -> Json:
    """Render reports again from their folders, or make a new one of reports, runs and outputs.

    The words are names of reports, runs or `all` runs, and `report.*` settings.
    """
    words = list(map(str, (name, *more)))
    names = [word for word in words if not (word.startswith("report.") and "=" in word)]
    options = validate(
        Options, typed_settings([x for x in words if x not in names], "report"), "report"
    )
    if not names:
        raise InputError("name a report or some runs; `all` stands for every run in the store")
    planner = Planner(Composer(listed(config_dir)), Store())
    found = [_find(each, planner.store) for each in names]
    folders = [each for each in found if isinstance(each, ReportFolder)]
    runs = list({x.folder: x for each in found if isinstance(each, list) for x in each}.values())
    gathering = Gathering(planner, {run.id: run for run in reversed(runs)})
    if not (runs or systems or options.model_fields_set - {"examples"}):
        reports = [_render_again(folder, options.examples, gathering) for folder in folders]
        return reports[0] if len(reports) == 1 else {"reports": reports}

    layouts = [_read(folder) for folder in folders]
    if rows := rows_of_runs(runs, planner.composer):
        notes = [note for run in runs for note in run.manifest.get("notes", [])]
        first = Layout(UNNAMED, None, next(iter(rows[0].settings("metrics"))), rows, notes=notes)
        layouts.insert(0 if isinstance(found[0], list) else len(layouts), first)
    layout = joined(layouts, gathering.recipe_of)
    layout = _arranged(layout, options, systems, ReadFlags.parse(read), gathering)

    told = [*map(relative, filter(is_told, words)), *_system_flags(systems)]
    told += [f"--read={setting}" for setting in listed(read)]
    stem, rest = (folders[0].path.name, told[1:]) if found[0] in folders else ("runs", told)
    folder = ReportFolder.named(options.name or folder_name(stem, rest))
    command = shlex.join(["ablatory", "report", *told, *config_flags(listed(config_dir))])
    layout = replace(layout, name=folder.path.name, command=command)
    return folder.write(
        layout, NO_STEPS, USUAL_EXAMPLES if options.examples is None else options.examples
    )


def _find(name: str, store: Store) -> ReportFolder | list[StoredRun]:
    try:
        return ReportFolder.find(name)
    except InputError as no_report:
        if name == EVERY_RUN:
            usable = list(filter(_is_usable, all_runs(store)))
            if any(run.status == "done" for run in usable):
                return usable
            raise InputError(f"the store {store.home} has no finished run") from None
        if "=" in name and not Path(name).exists():
            raise InputError(f"{name}: `report` takes only report.* settings") from None
        try:
            return [find_run(name, store)]
        except InputError as no_run:
            like_a_run = name[:1] == "r" and set(name[1:]) <= set("0123456789abcdef")
            raise (no_run if like_a_run else no_report) from None


def _is_usable(run: StoredRun) -> bool:
    """One damaged run must not keep all the others from their table."""
    try:
        return bool(run.config) and (
            run.status == "failed" or (run.status == "done" and bool(run.record()))
        )
    except InputError as error:
        warn(f"run {run.id} is left out: {error}")
        return False


def _render_again(folder: ReportFolder, examples: int | None, gathering: Gathering) -> Json:
    if is_sweep(folder.path):
        return SweepFolder(folder.path).render_again()
    layout, steps = folder.read()
    if examples:
        gathering.find_texts(layout)
    return folder.render(layout, steps, examples)


def _read(folder: ReportFolder) -> Layout:
    if is_sweep(folder.path):
        raise InputError(
            f"{folder.path / RESULTS_FILE} is a sweep's, which has no rows; name its runs"
        )
    return folder.read()[0]


def _arranged(
    layout: Layout,
    options: Options,
    systems: Mapping[str, Paths],
    reading: Reading,
    gathering: Gathering,
) -> Layout:
    known = {name for row in layout.rows for record in row.records for name in record.measurements}
    if (metric := options.metric or layout.metric) not in known:
        metric = spelt_as_known(metric, gathering.planner.composer)
    layout = replace(layout, metric=metric, question=options.question or layout.question)
    gathering.find_texts(layout)
    gathering.measure(layout)
    if options.metric and not any(row.measured(metric) for row in layout.rows):
        raise InputError(
            f"no row has {metric}, or outputs in the store that it could be computed from"
        )
    for label, files in systems.items():
        if any(label == row.line for row in layout.rows):
            raise InputError(f"--system {label}: the table has such a row; give it another name")
        references = gathering.test_text(layout).references[0]
        seeds = [read_outputs(file, references, reading) for file in listed(files)]
        row = gathering.system_row(label, seeds, layout)
        layout.rows.insert(len(layout.columns[row.column]), row)
    # Places count in the table that the user has before them, so rows are named before any moves.
    named = [[_by_name(x, layout) for x in pair] for pair in options.contrasts]
    if options.baseline is not None:
        layout = with_baseline(layout, options.baseline)
    return replace(layout, contrasts=find_contrasts([*layout.contrasts, *named], layout.rows))


def _by_name(name: str | int, layout: Layout) -> str:
    first, *others = rows_named(name, layout.rows)
    return first.line if others else first.label


def _system_flags(systems: Mapping[str, Paths]) -> list[str]:
    files = {label: ",".join(relative(listed(paths))) for label, paths in systems.items()}
    return [f"--system={label}={each}" for label, each in files.items()]
