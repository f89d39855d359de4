"""What a sweep's trials add up to, as `results.json` holds it."""

import math
from collections import Counter
from collections.abc import Iterator

from ablatory.analysis.documents import AboutSweep, Confirmation, RowSummary, SweepSummary, Trial
from ablatory.analysis.importance import importances
from ablatory.analysis.ranking import distinct, pareto_front
from ablatory.analysis.reporter import Reporter, reporter_of
from ablatory.analysis.summary import FORMAT, spread
from ablatory.engine.runs import FIRST_RECIPE
from ablatory.files import Json

EDGE = 0.05
"""A winner within this share of an interval's end may lie beyond it."""


def tabulate(about: AboutSweep, trials: list[Trial], reporter: Reporter) -> SweepSummary:
    objectives, first = about["definition"]["objectives"], dict[tuple[str, str], int]()
    for trial in (x for x in trials if x["run"]):  # two coordinators may draw one point at once
        twin = first.setdefault((trial["run"] or "", trial["state"]), trial["number"])
        trial["repeats"] = None if twin == trial["number"] else twin
    front = pareto_front(distinct(trials, "complete"), objectives)
    results: SweepSummary = {
        "format": FORMAT,
        **about,
        "best": front[0] if front else None,
        "pareto": [trial["number"] for trial in front],
        "importances": None,
        "confirmed": None,
        "trials": trials,
        "wording": reporter.wording(each["name"] for each in objectives),
        "warnings": [],
        "report": "",
    }
    return assessed(results)


def assessed(results: SweepSummary) -> SweepSummary:
    """Return the results with the importances and the warnings that their trials give."""
    found = importances(results["trials"], results["definition"])
    if "wording" not in dict(results):  # format 1 may lack it
        names = (each["name"] for each in results["definition"]["objectives"])
        results = {**results, "wording": reporter_of(FIRST_RECIPE).wording(names)}
    return {**results, "importances": found, "warnings": _warnings(results)}


def confirmed(results: SweepSummary, row: RowSummary) -> SweepSummary:
    """Return the results with the winner's row from a study on fresh seeds."""
    name = results["definition"]["objectives"][0]["name"]
    metric = name if name in (row["valid"] or {}) else next(iter(row["metrics"]))
    found: Confirmation = {
        "metric": metric,
        "seeds": row["seeds"],
        "runs": row["runs"],
        "failed": row["failed"],
        "valid": spread([each[metric] for each in row["valid_by_seed"] if metric in each]),
        "test": spread(row["metrics"][metric]["values"] if metric in row["metrics"] else []),
    }
    names = [*results["wording"]["titles"], metric]
    wording = reporter_of(results.get("recipe", FIRST_RECIPE)).wording(names)
    results = {**results, "confirmed": found, "wording": wording}
    return {**results, "warnings": _warnings(results)}


def _warnings(results: SweepSummary) -> list[str]:
    return [*_trial_warnings(results), *results.get("notes", [])]


def _trial_warnings(results: SweepSummary) -> Iterator[str]:
    trials, best = results["trials"], results["best"]
    states = Counter(trial["state"] for trial in trials)
    left = (
        max(results["planned"], len(trials))
        - states["complete"]
        - states["pruned"]
        - states["fail"]
    )
    if results["stopped"]:
        yield f"The sweep stopped early: {results['stopped']}"
    elif left:
        yield f"This sweep is partial: {left} trials have not finished."
    if states["fail"]:
        last = [trial for trial in trials if trial["state"] == "fail"][-1]
        yield f"{states['fail']} of {len(trials)} trials failed; the last: {last['reason']}"
    if len(machines := {x["hardware"] for x in trials if x["hardware"]}) > 1:
        yield f"Trials were timed on different hardware: {'; '.join(sorted(machines))}."
    if best is None:
        yield "No trial has finished, so there are no best settings."
        return
    complete = distinct(trials, "complete")
    if (tied := sum(trial["values"] == best["values"] for trial in complete)) > 1:
        yield f"{tied} trials tie for the best score, and the first of them is named."
    if edges := at_edges(results):
        yield f"The best {', '.join(edges)} lies at an edge of the space: a wider one may gain."
    if not results["confirmed"]:
        count = len(results.get("seeds", []))
        seeds = f"means over {count} seeds" if count else "on one seed"
        yield f"The winner's score is the best of many {seeds}, and so is optimistic."
    elif failed := results["confirmed"]["failed"]:
        yield f"The winner failed on {len(failed)} of its fresh seeds."


def at_edges(results: SweepSummary) -> list[str]:
    """Name the numbers of which the best trial has about the least or the most that was tried."""
    point = results["best"]["params"] if results["best"] else {}
    return [x["name"] for x in results["definition"]["space"] if _at_edge(x, point)]


def _at_edge(dimension: Json, point: Json) -> bool:
    if dimension["name"] not in point:
        return False
    if "choices" in dimension:
        choices, chosen = dimension["choices"], point[dimension["name"]]
        if len(choices) < 3 or not all(type(x) in (int, float) for x in choices):
            return False
        least = 1 if all(type(x) is int for x in choices) else 0
        return bool(chosen == max(choices) or least < chosen == min(choices))
    scale = math.log if dimension["log"] else float
    low, value, high = map(scale, (dimension["low"], point[dimension["name"]], dimension["high"]))
    has_room_below = dimension["low"] > (1 if dimension["step"] else 0)
    return low < high and (
        high - value < EDGE * (high - low) or (has_room_below and value - low < EDGE * (high - low))
    )
