"""`score`: the study's report for outputs from anywhere."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ablatory.analysis.table import StudyTable
from ablatory.config.components import Component
from ablatory.errors import InputError
from ablatory.files import Json, Paths, digest, listed
from ablatory.metrics import Conventions, Metric, conventions_for
from ablatory.notices import collecting_warnings, warn
from ablatory.recipes.seq2seq.config import packaged_metric, packaged_metrics
from ablatory.recipes.seq2seq.outputs import HeldOut, row_of
from ablatory.recipes.seq2seq.reporter import Seq2SeqReporter
from ablatory.reports.folder import NO_STEPS, ReportFolder
from ablatory.reports.requests import USUAL_EXAMPLES
from ablatory.text.pretokenized import is_in_pieces
from ablatory.text.reading.inputs import read_for_scoring
from ablatory.text.settings import ReadFlags

DEFAULT_METRICS = ("bleu", "chrf")


@collecting_warnings()
def score(
    ref: Paths,
    systems: Mapping[str, Paths],
    *overrides: str,
    metric: str | Sequence[str] = DEFAULT_METRICS,
    lang: str | None = None,
    tokenize: str | None = None,
    name: str | None = None,
    src: str | Path | None = None,
    read: str | Sequence[str] = (),
    examples: int = USUAL_EXAMPLES,
    config_dir: Paths = (),
) -> Json:
    """Compare systems with the first. Each of a system's files is one seed's outputs.

    The `overrides` are settings of the metrics, such as `metrics.rouge1.stem=true`.
    """
    if not listed(ref) or not systems or not all(map(listed, systems.values())):
        raise InputError("give at least one reference file, and at least one file for each system")
    if examples < 0:
        raise InputError(f"examples={examples} is not valid: it should be 0 or more")
    files = [file for each in systems.values() for file in listed(each)]
    sources, references, written = read_for_scoring(
        src, listed(ref), files, lang, ReadFlags.parse(read)
    )
    outputs = {label: [written.pop(0) for _ in listed(each)] for label, each in systems.items()}
    test = HeldOut(sources, references)
    conventions = conventions_for(lang, tokenize == "none", [x or "" for x in references[0]])
    names = listed(metric) or [""]
    metrics = (
        {name: _packaged(name, lang, tokenize).build(conventions) for name in names}
        if packaged_metrics().keys() >= set(names) and not overrides
        else _configured(names, overrides, conventions, lang, tokenize, config_dir)
    )
    stem = re.sub(r"\W+", "-", "-".join(systems)).strip("-")[:40]
    asked = [references, outputs, list(metrics), lang, tokenize, *overrides]
    folder = ReportFolder.named(name or f"score-{stem}-{digest(asked)[:8]}")
    rows = [
        row_of(label, seeds, test, metrics, conventions.task) for label, seeds in outputs.items()
    ]
    length_of = "source" if src else "reference"
    table = StudyTable(
        folder.path.name,
        None,
        next(iter(metrics)),
        rows,
        length_of=length_of,
        own_reporter=Seq2SeqReporter(),
    )
    if sum(is_in_pieces(line or "") for line in references[0]) > len(references[0]) / 20:
        warn("The references are in subwords, and were scored so; join them first.")
    return dict(folder.write(table, NO_STEPS, examples))


def _packaged(name: str, lang: str | None, tokenize: str | None) -> Component:
    return packaged_metric(name, lang, **({"tokenize": tokenize} if name == "bleu" else {}))


def _configured(
    names: Sequence[str],
    overrides: Sequence[str],
    conventions: Conventions,
    lang: str | None,
    tokenize: str | None,
    config_dir: Paths,
) -> dict[str, Metric]:
    """Build the metrics through Hydra, which is slow to import."""
    from ablatory.config.overrides import Override, parse_override
    from ablatory.recipes.seq2seq.composer import Seq2SeqComposer
    from ablatory.recipes.seq2seq.metric_names import metric_named, spelt_as_known

    composer, typed = Seq2SeqComposer(listed(config_dir)), list(map(parse_override, overrides))
    names = [spelt_as_known(name, composer) for name in names]
    for each in typed:
        if not each.key.startswith(tuple(f"metrics.{name}." for name in names)):
            raise InputError(
                f"unexpected '{each}'; `score` takes report.examples=N, and settings of the "
                f"metrics that --metric names, as metrics.{names[0]}.KEY=VALUE"
            )
    flags = [Override("data.target", lang), Override("metrics.bleu.tokenize", tokenize)]
    return {name: metric_named(name, conventions, composer, flags + typed) for name in names}
