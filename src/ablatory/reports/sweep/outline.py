"""A sweep's page, from the results alone."""

from collections.abc import Collection, Iterator

from ablatory.analysis.documents import SweepSummary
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
from ablatory.reports.sweep import cells

LEADERS = 5
UNDRAWN = "A setting that a trial did not draw shows a dash. It is left as the base has it."
CAPTIONS = {
    "pareto": "The Pareto front.",
    "history": "Each trial's score, in order.",
    "curves": (
        "The objective at each validation. If training does not measure it, the metric that it "
        "watches stands in, negated if it improves the other way."
    ),
    "importances": (
        "How much each setting decides whether a trial is among the best. A setting has no bar "
        "if noise alone could explain its share."
    ),
    "slices": "The score against each setting.",
}


def outline(results: SweepSummary, figures: Collection[str]) -> Iterator[Block]:
    yield Heading(results["name"], level=1)
    if results["question"]:
        yield Paragraph(results["question"], "question")
    yield Paragraph(cells.summary(results))
    if results["best"]:
        several = len(results["definition"]["objectives"]) > 1
        leaders = cells.leaders(results, LEADERS)
        yield Heading("The Pareto front" if several else "The best settings")
        yield Table(cells.trial_table(results, leaders, states=False))
        shown = leaders if several else leaders[:1]
        yield Code(
            [x for at in shown for x in (f"# trial {at['number']}", at["command"] or "")], "sh"
        )
    if results["confirmed"]:
        yield from [Paragraph(cells.confirmation(results)), Links({"Their table": "confirmed"})]
    if results["warnings"]:
        yield Heading("Warnings")
        yield Bullets(results["warnings"], ["warning"] * len(results["warnings"]))
    if figures:
        yield from [Heading("Figures"), *(Figure(name, CAPTIONS[name]) for name in figures)]
    yield Heading("All trials")
    yield Table(cells.trial_table(results, results["trials"], states=True))
    if any(dimension["when"] for dimension in results["definition"]["space"]):
        yield Paragraph(UNDRAWN, "note")
    yield from [Heading("Command"), Code([results["command"]], "sh")]
