"""A sweep's figures. Each is drawn only where the trials give it something to show."""

from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ablatory.analysis.documents import SweepSummary, Trial
from ablatory.analysis.ranking import distinct
from ablatory.config.overrides import spell
from ablatory.files import Json
from ablatory.reports.figures import BESIDE, figure, plain_ticks
from ablatory.reports.sweep.page import objective_title

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SLICES_IN_A_ROW = 3
MARKS = {"pruned": ("v", "C7", "pruned"), "fail": ("x", "C3", "failed")}


def history(results: SweepSummary, path: Path) -> None:
    from matplotlib.ticker import MaxNLocator

    objectives = results["definition"]["objectives"]
    trials = distinct(results["trials"], "complete")
    with figure(path, 6, 3 * len(objectives)) as drawn:
        for index, axes in enumerate(
            drawn.subplots(len(objectives), squeeze=False, sharex=True).flat
        ):
            _scatter(axes, results, index, lambda trial: trial["number"])
            better = min if objectives[index]["direction"] == "minimize" else max
            best = list(accumulate((trial["values"][index] for trial in trials), better))
            numbers = [*(trial["number"] for trial in trials), len(results["trials"]) - 1]
            axes.step(numbers, [*best, best[-1]], "C1", where="post", label="best so far", zorder=1)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_xlabel("Trial")
        drawn.axes[0].legend(**BESIDE)


def curves(results: SweepSummary, path: Path) -> None:
    from matplotlib.ticker import MaxNLocator

    with figure(path, 6, 3.5) as drawn:
        axes, lines = drawn.subplots(), {}
        for trial in distinct(results["trials"], "complete", "pruned"):
            kind = "best" if trial == results["best"] else trial["state"]
            colour, layer = {"best": ("C1", 4), "complete": ("C0", 2), "pruned": ("C7", 3)}[kind]
            steps, curve = range(1, len(trial["curve"]) + 1), trial["curve"]
            style: dict[str, Any] = {"color": colour, "zorder": layer, "linewidth": 1}
            [lines[kind]] = axes.plot(steps, curve, ".-", markevery=[-1], **style)
        axes.set(xlabel="Validation", ylabel="Score during training")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(lines.values(), lines.keys(), **BESIDE)


def importances(results: SweepSummary, path: Path) -> None:
    found = results["importances"] or {}
    names = list(dict.fromkeys(name for shares in found.values() for name in shares))[::-1]
    with figure(path, 5, 0.8 + 0.3 * len(names) * len(found)) as drawn:
        axes, height = drawn.subplots(), 0.8 / len(found)
        for index, (objective, shares) in enumerate(found.items()):
            places = [at + 0.4 - height * (index + 0.5) for at in range(len(names))]
            sizes = [shares.get(name, 0) for name in names]
            axes.barh(places, sizes, height, label=objective_title(results, objective))
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="Importance", xlim=(0, 1))
        axes.legend(**BESIDE)


def slices(results: SweepSummary, path: Path) -> None:
    space = list(filter(_varies, results["definition"]["space"]))
    columns = min(SLICES_IN_A_ROW, len(space))
    rows = -(-len(space) // columns)
    with figure(path, 3.2 * columns, 3 * rows) as drawn:
        grid = drawn.subplots(
            rows, columns, squeeze=False, sharey=True, gridspec_kw={"hspace": 0.4}
        )
        for axes, dimension in zip(grid.flat, space, strict=False):
            _slice(axes, results, dimension)
            if not axes.get_subplotspec().is_first_col():
                axes.set_ylabel("")
        for axes in grid.flat[len(space) :]:
            axes.remove()
        grid[0, -1].legend(**BESIDE)


def pareto(results: SweepSummary, path: Path) -> None:
    first, second, *_ = (x["name"] for x in results["definition"]["objectives"])
    front = sorted((results["trials"][x] for x in results["pareto"]), key=lambda x: x["values"][1])
    with figure(path) as drawn:
        axes = drawn.subplots()
        for trials, style, label in (
            (distinct(results["trials"], "complete"), "oC0", "complete"),
            (front, "o--C1", "Pareto front"),
        ):
            axes.plot(*([x["values"][at] for x in trials] for at in (1, 0)), style, label=label)
        for trial in front:
            place = trial["values"][1], trial["values"][0]
            axes.annotate(str(trial["number"]), place, (4, 4), textcoords="offset points")
        axes.set(xlabel=objective_title(results, second), ylabel=objective_title(results, first))
        axes.legend(**BESIDE)


def available(results: SweepSummary) -> dict[str, Callable[[SweepSummary, Path], None]]:
    """Return by name a function that draws each figure that has something to show."""
    if not results["best"]:
        return {}
    definition = results["definition"]
    wanted = {
        pareto: len(definition["objectives"]) > 1,
        history: True,
        curves: len(results["best"]["curve"]) > 1,
        importances: any((results["importances"] or {}).values()),
        slices: any(map(_varies, definition["space"])),
    }
    return {plot.__name__: plot for plot, shows in wanted.items() if shows}


def _slice(axes: "Axes", results: SweepSummary, dimension: Json) -> None:
    name = dimension["name"]
    choices = list(map(spell, dimension.get("choices", [])))

    def place(trial: Trial) -> float | None:
        if name not in trial["params"] or not choices:
            return trial["params"].get(name)
        drawn = spell(trial["params"][name])
        return choices.index(drawn) if drawn in choices else None

    _scatter(axes, results, 0, place)
    axes.set_xlabel(name)
    if choices:
        axes.set_xticks(range(len(choices)), choices, rotation=20 * (len("".join(choices)) > 24))
        axes.set_xlim(-0.5, len(choices) - 0.5)
    elif dimension["log"]:
        axes.set_xscale("log")
        plain_ticks(axes.xaxis, (1,) if dimension["high"] > 100 * dimension["low"] else (1, 3))


def _scatter(
    axes: "Axes", results: SweepSummary, objective: int, place: Callable[[Trial], Any]
) -> None:
    """Trials without a value stand along the lower edge."""

    def placed(state: str) -> list[Trial]:
        return [x for x in distinct(results["trials"], state) if place(x) is not None]

    values = [trial["values"][objective] for trial in placed("complete")]
    axes.plot(list(map(place, placed("complete"))), values, "oC0", ms=5, label="complete")
    for state, (marker, colour, label) in MARKS.items():
        if places := list(map(place, placed(state))):
            style: dict[str, Any] = {"color": colour, "label": label, "clip_on": False}
            axes.plot(
                places, [0] * len(places), marker, transform=axes.get_xaxis_transform(), **style
            )
    axes.set_ylabel(
        objective_title(results, results["definition"]["objectives"][objective]["name"])
    )


def _varies(dimension: Json) -> bool:
    return "choices" not in dimension or len(dimension["choices"]) > 1
