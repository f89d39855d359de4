"""A sweep's tables and sentences as plain text, the same for every format."""

from collections import Counter

from ablatory.config.overrides import spell
from ablatory.files import Json
from ablatory.reporting.cells import NOTHING, Cell, Grid, title
from ablatory.reporting.formats.spreadsheet import Sheet
from ablatory.reporting.sweep.ranking import costs, distinct

STATES = {"fail": "failed"}
UNITS = {"latency": "Latency, ms", "throughput": "Sentences/s", "parameters": "Parameters"}


def objective_title(name: str) -> str:
    return UNITS.get(name) or f"Valid. {title(name)}"


def summary(results: Json) -> str:
    trials = results["trials"]
    states = Counter(STATES.get(trial["state"], trial["state"]) for trial in trials)
    counts = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
    text = f"{len(trials)} trials by the {results['sampler']} sampler: {counts or 'none begun'}."
    if repeats := sum(trial["repeats"] is not None for trial in trials):
        text += f" {repeats} of them repeated a point, at no cost."
    if states["pruned"]:
        trained = distinct(trials, "complete", "pruned")
        made, planned = (sum(x[key] for x in trained) for key in ("updates", "planned_updates"))
        text += f" Pruning saved {1 - made / planned:.0%} of the updates."
    return text


def leaders(results: Json, most: int) -> list[Json]:
    """The Pareto front, or with one objective the best trials."""
    objectives = results["definition"]["objectives"]
    if len(objectives) > 1:
        return [results["trials"][number] for number in results["pareto"]]
    complete = distinct(results["trials"], "complete")
    return sorted(complete, key=lambda trial: costs(trial, objectives))[:most]


def trial_table(results: Json, trials: list[Json], states: bool) -> Grid:
    objectives = [objective["name"] for objective in results["definition"]["objectives"]]
    names = [dimension["name"] for dimension in results["definition"]["space"]]
    grid = [["Trial", *map(objective_title, objectives), *names, *["State"] * states]]
    for trial in trials:
        values = zip(objectives, trial["values"] or [None] * len(objectives), strict=True)
        point = [_setting(trial["params"][x]) if x in trial["params"] else NOTHING for x in names]
        scores = [_score(name, value) for name, value in values]
        grid.append([str(trial["number"]), *scores, *point, *[_state(trial)] * states])
    return grid


def trial_sheet(results: Json) -> Sheet:
    objectives = [objective["name"] for objective in results["definition"]["objectives"]]
    names = [dimension["name"] for dimension in results["definition"]["space"]]
    sheet: Sheet = [["trial", "state", "run", "updates", *objectives, *names]]
    for trial in results["trials"]:
        about = [trial[key] for key in ("number", "state", "run", "updates")]
        values = trial["values"] or [None] * len(objectives)
        sheet.append([*about, *values, *map(trial["params"].get, names)])
    return sheet


def confirmation(results: Json) -> str:
    found = results["confirmed"]
    metric = found["metric"]
    scores = [
        f"{split} {title(metric)} {_score(metric, spread['mean'])}"
        + ("" if spread["sd"] is None else f" ± {_score(metric, spread['sd'])}")
        for split, spread in (("validation", found["valid"]), ("test", found["test"]))
        if spread["values"]
    ]
    seeds = ", ".join(map(str, found["seeds"]))
    return (
        f"On fresh seeds ({seeds}): {'; '.join(scores)}." if scores else "No fresh seed finished."
    )


def _score(name: str, value: float | None) -> str:
    digits = {"parameters": 0, "throughput": 0, "loss": 4}.get(name, 2)
    return Cell(NOTHING if value is None else f"{value:,.{digits}f}", value)


def _setting(value: object) -> str:
    return Cell(spell(value), value if isinstance(value, int | float) else None)


def _state(trial: Json) -> str:
    if trial["repeats"] is not None:
        return f"repeats trial {trial['repeats']}"
    if trial["state"] == "fail":
        return f"failed: {trial['reason']}"
    return str(trial["reason"] if trial["state"] == "pruned" else trial["state"])
