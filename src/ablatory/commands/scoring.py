"""`score`: the study's report for outputs from anywhere."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from ablatory.corpora.lines import read_lines
from ablatory.errors import InputError
from ablatory.files import Json, Paths, digest, listed
from ablatory.metrics import Bleu, Conventions, Metric, conventions_for
from ablatory.metrics.named import OF_TEXT
from ablatory.pipeline.record import HeldOut
from ablatory.reporting.examples import USUAL_EXAMPLES
from ablatory.reporting.folder import ReportFolder
from ablatory.reporting.layout import Layout, Row

DEFAULT_METRICS = ("bleu", "chrf")


def score(
    ref: Paths,
    systems: Mapping[str, Paths],
    *,
    metric: str | Sequence[str] = DEFAULT_METRICS,
    lang: str | None = None,
    tokenize: str | None = None,
    name: str | None = None,
    src: str | Path | None = None,
    examples: int = USUAL_EXAMPLES,
    config_dir: Paths = (),
) -> Json:
    """Compare systems with the first. Each of a system's files is one seed's outputs."""
    if not listed(ref) or not systems or not all(map(listed, systems.values())):
        raise InputError("give at least one reference file, and at least one file for each system")
    first, *others = listed(ref)
    if not any(sample := _read(first)):
        raise InputError(f"{first} has no text")
    references = [sample, *(_read(file, like=(first, len(sample))) for file in others)]
    outputs = {
        label: [_read(file, like=(first, len(sample))) for file in listed(files)]
        for label, files in systems.items()
    }
    test = HeldOut(_read(str(src), like=(first, len(sample))) if src else [], references)
    conventions = conventions_for(lang, tokenize == "none", sample)
    metrics = dict(_metric(x, conventions, tokenize, config_dir) for x in listed(metric) or [""])
    stem = re.sub(r"\W+", "-", "-".join(systems)).strip("-")[:40]
    folder = ReportFolder.named(
        name or f"score-{stem}-{digest([references, outputs, list(metrics), lang, tokenize])[:8]}"
    )
    rows = [
        Row.of_outputs(label, seeds, test, metrics, conventions.task)
        for label, seeds in outputs.items()
    ]
    length_of = "source" if src else "reference"
    layout = Layout(folder.path.name, None, next(iter(metrics)), rows, length_of=length_of)
    return folder.write(layout, {"ran": [], "reused": []}, examples)


def _read(file: str, like: tuple[str, int] | None = None) -> list[str]:
    lines = [line.strip() for line in read_lines(Path(file))]
    if like and len(lines) != like[1]:
        raise InputError(
            f"{file} has {len(lines)} lines, but the reference {like[0]} has {like[1]}"
        )
    return lines


def _metric(
    name: str, conventions: Conventions, tokenize: str | None, config_dir: Paths
) -> tuple[str, Metric]:
    known = OF_TEXT | {"bleu": partial(Bleu, tokenize=tokenize)}
    if name in known:
        return name, known[name](conventions)

    from ablatory.config.compose import Composer  # only now, since Hydra is slow to import
    from ablatory.studies.metric_names import metric_named, spelt_as_known

    composer = Composer(listed(config_dir))
    name = spelt_as_known(name, composer)
    return name, known[name](conventions) if name in known else metric_named(
        name, conventions, composer
    )
