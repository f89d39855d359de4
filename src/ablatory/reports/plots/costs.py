"""Quality against latency, size and training time."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ablatory.analysis.cells import Scale
from ablatory.analysis.documents import RowSummary, Summary
from ablatory.analysis.series import series_of
from ablatory.analysis.table import StudyTable, training_of
from ablatory.reports.figures import COLOURS, figure, plain_ticks
from ablatory.reports.plots.panels import add_legend, height_of, looks, name_panel, stack
from ablatory.reports.tables import columns

Panels = dict[str | None, list[tuple[float, RowSummary]]]
"""Rows with their costs."""


def timed(results: Summary) -> Panels:
    return _panels(results, lambda row: row["speed"]["batch_1_ms"])


def sized(results: Summary) -> Panels:
    return _unequal(_panels(results, lambda row: (row["parameters"] or 0) / 1e6), 1.01)


def trained(results: Summary) -> Panels:
    return _unequal(_panels(results, lambda row: row["train_seconds"]), 1.25)


def searched(table: StudyTable) -> list[list[str]]:
    """Return the labels of each set of rows that differ in one number and share their training."""
    lines = ([row for _, row in series.points] for series in series_of(table))
    shared = (x for x in lines if len({training_of(row.results[0]) for row in x}) == 1)
    return [[row.label for row in rows] for rows in shared]


def draw_speed(lines: list[list[str]], panels: Panels, results: Summary, path: Path) -> None:
    _draw(panels, results, path, "Median latency at batch 1, ms", lines)


def draw_size(panels: Panels, results: Summary, path: Path) -> None:
    _draw(panels, results, path, "Parameters, millions")


def draw_training_time(panels: Panels, results: Summary, path: Path) -> None:
    _draw(panels, results, path, "Seconds of training")


def _unequal(panels: Panels, ratio: float) -> Panels:
    """Keep those whose costs differ enough to tell something."""
    costs = {column: [cost for cost, _ in points] for column, points in panels.items()}
    return {column: panels[column] for column, x in costs.items() if max(x) > ratio * min(x)}


def _panels(results: Summary, cost: Callable[[RowSummary], float | None]) -> Panels:
    """Scores on different test sets share no axis."""
    metric, panels = results["metric"], Panels()
    for column, (baseline, *others) in columns(results).items():
        compared = [row for row in others if row["metrics"][metric]["delta"] is not None]
        scored = [row for row in (baseline, *compared) if row["metrics"][metric]["values"]]
        if points := [(found, row) for row in scored if (found := cost(row))]:
            panels[column] = points
    return panels


def _draw(
    panels: Panels, results: Summary, path: Path, cost_name: str, lines: Sequence[list[str]] = ()
) -> None:
    """`lines` has the labels of rows to join."""
    scale, styles, heights = (
        Scale.of(results, results["metric"]),
        looks(results),
        [2.8] * len(panels),
    )
    with figure(path, 4.2, height_of(heights)) as drawn:
        for axes, (column, points) in zip(stack(drawn, heights).flat, panels.items(), strict=True):
            marks = {}
            places = {x["label"]: (cost, x["metrics"][scale.metric]["mean"]) for cost, x in points}
            for joined in filter(
                None, ([places[x] for x in line if x in places] for line in lines)
            ):
                axes.plot(*zip(*joined, strict=True), color=COLOURS[-1], linewidth=1, zorder=1)
            for cost, row in points:
                cell, style = row["metrics"][scale.metric], styles[row["line"]]
                style = style | {"linestyle": "none", "markersize": 6}
                marks[row["line"]] = axes.errorbar(
                    cost, cell["mean"], cell["sd"], capsize=2, **style
                )[0]
            costs = [cost for cost, _ in points]
            if max(costs) > 4 * min(costs):
                axes.set_xscale("log")
                plain_ticks(axes.xaxis, (1, 2, 3, 5) if max(costs) < 100 * min(costs) else (1,))
            axes.set(xlabel=cost_name, ylabel=scale.title)
            name_panel(axes, column)
            add_legend(axes, marks)
