"""`compare`: quality against decoding speed."""

from dataclasses import replace
from itertools import product
from pathlib import Path

from ablatory.config.compose import Composer
from ablatory.config.overrides import Override, parse_choices
from ablatory.errors import InputError
from ablatory.files import Json, Paths, digest, listed
from ablatory.launch.launcher import time_runs
from ablatory.metrics import Conventions
from ablatory.notices import collecting_warnings
from ablatory.pipeline.catalog import StoredRun, find_run
from ablatory.pipeline.loading import LoadedRun
from ablatory.pipeline.record import Record
from ablatory.pipeline.steps.score import symptoms
from ablatory.pipeline.store import Store
from ablatory.reporting.folder import NO_STEPS, ReportFolder
from ablatory.reporting.layout import Layout, Replicate, Row
from ablatory.studies.naming import portable_config


@collecting_warnings()
def compare(*words: str | Path, config_dir: Paths = (), name: str | None = None) -> Json:
    """Time runs side by side. `words` are runs, then overrides; a comma list gives more rows."""
    texts = list(map(str, words))
    names = [text for text in texts if "=" not in text or Path(text).is_dir()]
    if not names:
        raise InputError("name at least one run to compare; `ablatory runs` lists them")
    runs = [find_run(each, Store()) for each in names]
    for run in runs:
        if run.status != "done":
            raise InputError(f"run {run.id} cannot be compared: its status is {run.status}")
    composer = Composer(listed(config_dir))
    factors = [parse_choices(text) for text in texts if text not in names]
    if any(len(choices) > 1 and choices[0].group in ("launcher", "trainer") for choices in factors):
        raise InputError("all rows are timed together; give `launcher` and `trainer` one value")
    cases = [(run, overrides) for run in runs for overrides in product(*factors)]
    loaded = [LoadedRun.with_overrides(run, overrides, composer) for run, overrides in cases]
    searches = [
        [x.stored.id, x.config.search.identity(), x.config.launcher.threads, *_device(overrides)]
        for x, (_, overrides) in zip(loaded, cases, strict=True)
    ]
    folder = ReportFolder.named(name or f"compare-{digest(searches)[:8]}")

    rows = []
    for (run, overrides), each, speed in zip(cases, loaded, time_runs(loaded), strict=True):
        changed = each.config.search.identity() != run.config.search.identity()
        record = _decoded_again(each) if changed else run.record()
        run_id = f"f{digest([run.id, each.config.search.identity()])}" if changed else run.id
        replicate = Replicate(run_id, run.config.seed, portable_config(each.config), record)
        rows.append(
            Row(_label(run, overrides), [replicate], list(map(str, overrides)), speed=speed)
        )
    layout = Layout(folder.path.name, None, next(iter(runs[0].config.metrics)), rows)
    return folder.write(layout, NO_STEPS)


def _label(run: StoredRun, overrides: tuple[Override, ...]) -> str:
    groups = ("decoder", "teacher", "search")
    telling = [x for x in run.manifest["overrides"] if x.partition("=")[0] in groups]
    searches = [str(x) for x in overrides if x.group == "search"]
    return " ".join([run.id[:7], *telling, *searches, *_device(overrides)])


def _device(overrides: tuple[Override, ...]) -> list[str]:
    return [str(x) for x in overrides if x.group == "trainer"]


def _decoded_again(loaded: LoadedRun) -> Record:
    stored, (sources, references) = loaded.stored, loaded.test_set
    outputs, record = loaded.translator(sources), stored.record()
    conventions = Conventions(**stored.settings("score")["conventions"])
    measurements = {
        name: metric.build(conventions)(outputs, references, sources)
        for name, metric in loaded.config.metrics.items()
    }
    scores = {name: measured.score for name, measured in measurements.items()}
    # The stored validation scores are those of another search.
    found = symptoms(outputs, references[0], loaded.translator.tally())
    changes = {"test": scores, "valid": {}, "outputs": found}
    return replace(
        record, outputs=digest(outputs), measurements=measurements, run=record.run | changes
    )
