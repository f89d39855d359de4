"""A sweep's tables, sentences and page, from its results alone."""

from collections import Counter
from collections.abc import Collection, Iterator

from ablatory.analysis.cells import NOTHING, Cell, Grid, brief
from ablatory.analysis.documents import SweepSummary, Trial
from ablatory.analysis.ranking import costs, distinct
from ablatory.config.overrides import spell
from ablatory.engine.runs import FIRST_RECIPE
from ablatory.notices import counted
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
from ablatory.reports.formats.spreadsheet import Sheet

STATES = {"fail": "failed"}
UNITS = {"latency": "Latency, ms", "throughput": "Sentences/s", "parameters": "Parameters"}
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


def objective_title(results: SweepSummary, name: str) -> str:
    goals = {each["name"]: each["direction"] for each in results["definition"]["objectives"]}
    arrow = " ↓" * (goals[name] == "minimize" and name != "loss")
    is_measured = name in UNITS and results.get("recipe", FIRST_RECIPE) == FIRST_RECIPE
    return UNITS[name] if is_measured else f"Valid. {results['wording']['titles'][name]}{arrow}"


def summary(results: SweepSummary) -> str:
    trials = results["trials"]
    states = Counter(STATES.get(trial["state"], trial["state"]) for trial in trials)
    counts = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
    how_many = counted(len(trials), "trial")
    text = f"{how_many} by the {results['sampler']} sampler: {counts or 'none begun'}."
    if repeats := sum(trial["repeats"] is not None for trial in trials):
        text += f" {repeats} of them repeated a point, at no cost."
    trained = distinct(trials, "complete", "pruned")
    longest = max((x["updates"] or 0 for x in trained), default=0)
    if states["pruned"] and longest:
        made = sum(x["updates"] or 0 for x in trained)
        planned = sum(x["planned_updates"] or longest for x in trained)
        text += f" Pruning saved {1 - made / planned:.0%} of the updates."
    return text


def leaders(results: SweepSummary, most: int) -> list[Trial]:
    """Return the Pareto front, or with one objective the best trials."""
    objectives = results["definition"]["objectives"]
    if len(objectives) > 1:
        return [results["trials"][number] for number in results["pareto"]]
    complete = distinct(results["trials"], "complete")
    return sorted(complete, key=lambda trial: costs(trial, objectives))[:most]


def trial_table(results: SweepSummary, trials: list[Trial], states: bool) -> Grid:
    objectives = [objective["name"] for objective in results["definition"]["objectives"]]
    names = [dimension["name"] for dimension in results["definition"]["space"]]
    grid = [
        ["Trial", *(objective_title(results, x) for x in objectives), *names, *["State"] * states]
    ]
    for trial in trials:
        values = zip(objectives, trial["values"] or [None] * len(objectives), strict=True)
        point = [_setting(trial["params"][x]) if x in trial["params"] else NOTHING for x in names]
        scores = [_score(results, name, value) for name, value in values]
        grid.append([str(trial["number"]), *scores, *point, *[_state(trial)] * states])
    return grid


def trial_sheet(results: SweepSummary) -> Sheet:
    objectives = [objective["name"] for objective in results["definition"]["objectives"]]
    names = [dimension["name"] for dimension in results["definition"]["space"]]
    sheet: Sheet = [["trial", "state", "run", "updates", *objectives, *names]]
    for trial in results["trials"]:
        about = [trial["number"], trial["state"], trial["run"], trial["updates"]]
        values = trial["values"] or [None] * len(objectives)
        sheet.append([*about, *values, *map(trial["params"].get, names)])
    return sheet


def confirmation(results: SweepSummary) -> str:
    found = results["confirmed"]
    assert found
    metric = found["metric"]
    title = results["wording"]["titles"].get(metric, metric)
    scores = [
        f"{split} {title} {_score(results, metric, spread['mean'])}"
        + ("" if spread["sd"] is None else f" ± {_score(results, metric, spread['sd'])}")
        for split, spread in (("validation", found["valid"]), ("test", found["test"]))
        if spread["values"]
    ]
    seeds = ", ".join(map(str, found["seeds"]))
    return (
        f"On fresh seeds ({seeds}): {'; '.join(scores)}." if scores else "No fresh seed finished."
    )


def _score(results: SweepSummary, name: str, value: float | None) -> str:
    if name in UNITS and value and value >= 100:
        return Cell(f"{value:,.0f}", value)
    return brief(value, name in results["wording"]["in_percent"])


def _setting(value: object) -> str:
    return Cell(spell(value), value if isinstance(value, int | float) else None)


def _state(trial: Trial) -> str:
    if trial["repeats"] is not None:
        return f"repeats trial {trial['repeats']}"
    if trial["state"] == "fail":
        return f"failed: {trial['reason']}"
    return str(trial["reason"] if trial["state"] == "pruned" else trial["state"])


def outline(results: SweepSummary, figures: Collection[str]) -> Iterator[Block]:
    yield Heading(results["name"], level=1)
    if results["question"]:
        yield Paragraph(results["question"], "question")
    yield Paragraph(summary(results))
    if results["best"]:
        several = len(results["definition"]["objectives"]) > 1
        best = leaders(results, LEADERS)
        yield Heading("The Pareto front" if several else "The best settings")
        yield Table(trial_table(results, best, states=False))
        shown = best if several else best[:1]
        yield Code(
            [x for at in shown for x in (f"# trial {at['number']}", at["command"] or "")], "sh"
        )
    if results["confirmed"]:
        yield from [Paragraph(confirmation(results)), Links({"Their table": "confirmed"})]
    if results["warnings"]:
        yield Heading("Warnings")
        yield Bullets(results["warnings"], ["warning"] * len(results["warnings"]))
    if figures:
        yield from [Heading("Figures"), *(Figure(name, CAPTIONS[name]) for name in figures)]
    yield Heading("All trials")
    yield Table(trial_table(results, results["trials"], states=True))
    if any(dimension["when"] for dimension in results["definition"]["space"]):
        yield Paragraph(UNDRAWN, "note")
    yield from [Heading("Command"), Code([results["command"]], "sh")]
