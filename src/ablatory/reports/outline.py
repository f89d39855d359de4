"""A study's page, from the answer down to the commands."""

from collections.abc import Collection, Iterable, Iterator

from ablatory.analysis.cells import Scale
from ablatory.analysis.documents import Summary
from ablatory.reports import tables
from ablatory.reports.document import (
    Block,
    Bullets,
    Code,
    Figure,
    Heading,
    Links,
    Paragraph,
    Table,
)

CAPTIONS = {
    "effects": "Differences with their 95% intervals; a filled mark is significant. Each small dot "
    "is a seed, set against the other row's mean.",
    "main_effects": "Each level against its factor's first, averaged over the other factors.",
    "interactions": "The mean score at each two levels, and below it the excess over what the two "
    "main effects add up to. Blue is above that and red below. The excess is not tested.",
    "speed": "Quality against latency. Bars are standard deviations over seeds.",
    "parameters": "Quality against size. Bars are standard deviations over seeds.",
    "lengths": "Quality by length.",
    "curves": "Validation during training: the mean over seeds, and their range. Time is that of "
    "the training loop, and depends on what else the machine was doing. Rows that share their "
    "training have one curve.",
}


def outline(results: Summary, figures: Collection[str], own: Iterable[Block]) -> Iterator[Block]:
    def shown(*names: str) -> list[Figure]:
        return [Figure(name, CAPTIONS[name]) for name in names if name in figures]

    name = Scale.of(results, results["metric"]).name
    yield Heading(results["name"], level=1)
    yield from _answer(results)
    yield Table(tables.overview(results))
    yield Paragraph(tables.legend(results), "note")
    yield from shown("effects")
    if results["warnings"]:
        yield Heading("Warnings")
        yield Bullets(results["warnings"], ["warning"] * len(results["warnings"]))
    if results["contrasts"]:
        yield from [Heading("Contrasts"), Table(tables.contrasts(results), words=2)]
    if results["main_effects"]:
        yield from [Heading("Factors"), Table(tables.main_effects(results), words=2)]
        yield Paragraph("These p values are Holm-corrected among themselves.", "note")
        yield from shown("main_effects", "interactions")
    if tables.timed(results):
        yield from [Heading("Speed"), Table(tables.speed(results))]
        yield from [Paragraph(tables.speed_legend(results), "note"), *shown("speed")]
    if "parameters" in figures:
        yield from [Heading("Size"), *shown("parameters")]
    if ranged := tables.by_length(results):
        yield Heading(f"{name} by {results['length_of']} length")
        note = "Lengths are in words or points; in brackets, the number of test lines."
        yield from [*map(Table, ranged), Paragraph(note, "note"), *shown("lengths")]
    if "curves" in figures:
        yield from [Heading("Learning curves"), *shown("curves")]
    yield from own
    yield from _details(results, name)


def _answer(results: Summary) -> Iterator[Block]:
    if results["question"]:
        yield Paragraph(results["question"], "question")
    for column in tables.columns(results):
        own = [each for each in results["answers"] if each["column"] == column]
        if column:
            yield Heading(column, level=3)
        yield Bullets([each["text"] for each in own], [each["verdict"] for each in own])


def _details(results: Summary, name: str) -> Iterator[Block]:
    metrics = [results["metric"], *tables.other_metrics(results)]
    is_wide = len(tables.columns(results)) > 1
    if tested := metrics if is_wide else metrics[1:]:
        yield Heading("Each metric" if is_wide else "Other metrics")
        yield from (Table(tables.comparison(results, metric)) for metric in tested)
    yield from [Heading(f"{name} by seed"), Table(tables.by_seed(results))]
    if tuned := {row["label"]: row["tuned"] for row in results["rows"] if row["tuned"]}:
        yield Heading("Tuning")
        yield Links({f"The trials of {label}": x["report"] for label, x in tuned.items()})
    if signatures := tables.signatures(results, metrics):
        yield from [Heading("Signatures"), Code(signatures, "text")]
    commands = [results["command"]] if results["command"] else []
    for row in filter(lambda row: row["command"], results["rows"]):
        commands += ["", "# " + " ".join(row["label"].split()), row["command"] or ""]
    if commands:
        yield from [Heading("Commands"), Code(commands, "sh")]
