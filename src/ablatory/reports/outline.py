"""A study's page, from the answer down to the commands."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain

from ablatory.analysis.cells import Scale
from ablatory.analysis.documents import SCREENING, Summary
from ablatory.reports import legends, tables
from ablatory.reports.document import (
    Block,
    Bullets,
    Code,
    Figure,
    Folded,
    Heading,
    Links,
    Paragraph,
    Table,
)
from ablatory.reports.main_table import overview

CAPTIONS = {
    "effects": "Differences with their 95% intervals; a filled mark is significant. Each small dot "
    "is a seed, set against the other row's mean.",
    "main_effects": "Each level against its factor's first, averaged over the other factors.",
    "interactions": "The mean score at each two levels, and below it the excess over what the two "
    "main effects add up to. Blue is above that and red below.",
    "trends": "The mean against each numeric factor. A band is ± the seeds' standard deviation.",
    "training_time": "Quality against the time of the training loop, which depends on what else "
    "the machine was doing. Bars are standard deviations over seeds.",
    "speed": "Quality against latency. Bars are standard deviations over seeds.",
    "parameters": "Quality against size. Bars are standard deviations over seeds.",
    "lengths": "Quality by length.",
    "curves": "Validation during training: the mean over seeds, and their range. Time is that of "
    "the training loop, and depends on what else the machine was doing. Rows that share their "
    "training have one curve.",
}


def outline(results: Summary, figures: Collection[str], own: Iterable[Block]) -> Iterator[Block]:
    def shown(*names: str) -> list[Block]:
        return [Figure(name, CAPTIONS[name]) for name in names if name in figures]

    yield Heading(results["name"], level=1)
    if results["question"]:
        yield Paragraph(results["question"], "question")
    yield Paragraph(results["answer"], "answer")
    rows = [Table(overview(results)), Paragraph(legends.legend(results), "note")]
    effects: list[Block] = [Table(tables.main_effects(results), words=2)]
    is_screening = results["design"] == SCREENING and bool(results["main_effects"])
    if is_screening:
        yield from [*effects, Paragraph(legends.the_test(results), "note"), *shown("main_effects")]
    else:
        yield from [*rows, *shown("effects", "trends")]
    if results["warnings"]:
        yield Heading("Warnings")
        yield Bullets(results["warnings"], ["warning"] * len(results["warnings"]))
    if results["contrasts"]:
        yield from [Heading("Contrasts"), Table(tables.contrasts(results), words=2)]
        if not legends.shows_tests(results):
            yield Paragraph(legends.the_test(results), "note")
    if tables.timed(results):
        yield from [Heading("Speed"), Table(tables.speed(results))]
        yield from [Paragraph(legends.speed_legend(results), "note"), *shown("speed")]

    name, folds = Scale.of(results, results["metric"]).name, dict[str, Sequence[Block]]()
    if is_screening:
        folds |= {"Rows": rows, "Aliases": _aliases(results)}
    elif results["main_effects"]:
        folds["Factors"] = [
            *effects,
            *_interactions(results),
            *shown("main_effects", "interactions"),
        ]
    folds |= {"Each comparison in words": list(_answers(results))}
    folds |= {"Size and training time": shown("parameters", "training_time")}
    if ranged := tables.by_length(results):
        note = "Lengths are in words or points; in brackets, the number of test lines."
        blocks = [*map(Table, ranged), Paragraph(note, "note"), *shown("lengths")]
        folds[f"{name} by {results['length_of']} length"] = blocks
    folds["Learning curves"] = shown("curves")
    yield Heading("Details")
    yield from (Folded(title, list(blocks)) for title, blocks in folds.items() if blocks)
    yield from _folded(chain(own, _details(results, name)))


def _folded(blocks: Iterable[Block]) -> list[Block]:
    """Fold each section under its heading."""
    found: list[Block] = []
    inside = found
    for block in blocks:
        if isinstance(block, Heading) and block.level == 2:
            found.append(Folded(block.text, inside := []))
        else:
            inside.append(block)
    return found


def _aliases(results: Summary) -> list[Block]:
    if not (lines := tables.aliases(results)):
        return []
    about = (
        "Each main effect is clear of every interaction of two factors, but includes these. "
        "Confirm the combination that you choose with a study of its own."
    )
    return [Paragraph(about, "note"), Bullets(lines, [""] * len(lines))]


def _interactions(results: Summary) -> list[Block]:
    about = (
        "How much more a level gains with the other than with that factor's first level. "
        "The p values of each table are Holm-corrected among themselves."
    )
    return [Table(tables.interactions(results), words=2), Paragraph(about, "note")]


def _answers(results: Summary) -> Iterator[Block]:
    for column in tables.columns(results):
        if own := [each for each in results["answers"] if each["column"] == column]:
            yield from [Heading(column, level=3)] if column else []
            yield Bullets([each["text"] for each in own], [each["verdict"] for each in own])


def _details(results: Summary, name: str) -> Iterator[Block]:
    metrics = [results["metric"], *tables.other_metrics(results)]
    is_wide = len(tables.columns(results)) > 1
    tested = metrics if is_wide or "columns" in results["layout"] else metrics[1:]
    if tested and results["design"] != SCREENING:
        yield Heading("Each metric" if tested == metrics else "Other metrics")
        yield from (Table(tables.comparison(results, metric)) for metric in tested)
    yield from [Heading(f"{name} by seed"), Table(tables.by_seed(results))]
    if tuned := {row["label"]: row["tuned"] for row in results["rows"] if row["tuned"]}:
        yield Heading("Tuning")
        yield Links({f"The trials of {label}": x["report"] for label, x in tuned.items()})
    if signatures := legends.signatures(results, metrics):
        yield from [Heading("Signatures"), Code(signatures, "text")]
    commands = [results["command"]] if results["command"] else []
    for row in filter(lambda row: row["command"], results["rows"]):
        commands += ["", "# " + " ".join(row["label"].split()), row["command"] or ""]
    if commands:
        yield from [Heading("Commands"), Code(commands, "sh")]
