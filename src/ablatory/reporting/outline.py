"""A study's page, from the answer down to the commands."""

from collections.abc import Collection, Iterator

from ablatory.files import Json
from ablatory.reporting import tables
from ablatory.reporting.cells import Scale
from ablatory.reporting.document import (
    Block,
    Bullets,
    Code,
    Example,
    Figure,
    Heading,
    Links,
    Paragraph,
    Table,
)
from ablatory.reporting.examples import differences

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


def outline(results: Json, figures: Collection[str], examples: list[Json]) -> Iterator[Block]:
    def shown(*names: str) -> list[Figure]:
        return [Figure(name, CAPTIONS[name]) for name in names if name in figures]

    name = Scale(results, results["metric"]).name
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
    yield from _examples(results, examples)
    yield from _details(results, name)


def _answer(results: Json) -> Iterator[Block]:
    if results["question"]:
        yield Paragraph(results["question"], "question")
    for column in tables.columns(results):
        own = [each for each in results["answers"] if each["column"] == column]
        if column:
            yield Heading(column, level=3)
        yield Bullets([each["text"] for each in own], [each["verdict"] for each in own])


def _examples(results: Json, examples: list[Json]) -> Iterator[Block]:
    if not examples:
        return
    scale = Scale(results, results["metric"])
    yield Heading("Examples")
    yield Paragraph(
        "The test lines that move Δ most in either direction, over all seeds. Each row shows its "
        "most typical seed. These are extremes, and no sample of the test set.",
        "note",
    )
    for pair in examples:
        yield Heading(f"{pair['second']} against {pair['first']}", level=3)
        for each in pair["sentences"]:
            context = [(x.capitalize(), each[x]) for x in ("source", "reference") if each[x]]
            outputs = zip(
                (pair["first"], pair["second"]), differences(*each["outputs"]), strict=True
            )
            about = f"Line {each['line']} moves Δ {scale.name} by {each['shift']:+.2g}."
            yield Example(about, context, list(outputs))


def _details(results: Json, name: str) -> Iterator[Block]:
    metrics = [results["metric"], *tables.other_metrics(results)]
    is_wide = len(tables.columns(results)) > 1
    if tested := metrics if is_wide else metrics[1:]:
        yield Heading("Each metric" if is_wide else "Other metrics")
        yield from (Table(tables.comparison(results, metric)) for metric in tested)
    yield from [Heading(f"{name} by seed"), Table(tables.by_seed(results))]
    if any(row["outputs"] for row in results["rows"]):
        yield from [Heading("Test outputs"), Table(tables.outputs(results))]
    if tuned := [row for row in results["rows"] if row["tuned"]]:
        yield Heading("Tuning")
        yield Links({f"The trials of {row['label']}": row["tuned"]["report"] for row in tuned})
    if signatures := tables.signatures(results, metrics):
        yield from [Heading("Signatures"), Code(signatures, "text")]
    commands = [results["command"]] if results["command"] else []
    for row in filter(lambda row: row["command"], results["rows"]):
        commands += ["", "# " + " ".join(row["label"].split()), row["command"]]
    if commands:
        yield from [Heading("Commands"), Code(commands, "sh")]
