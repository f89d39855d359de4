"""Differences with their intervals, each seed as a dot."""

from pathlib import Path
from typing import NamedTuple

from ablatory.analysis.cells import Scale
from ablatory.analysis.documents import SCREENING, Comparison, RowSummary, Summary
from ablatory.reports.figures import COLOURS, figure
from ablatory.reports.plots.panels import height_of, name_panel, stack, wrapped

LINE_HEIGHT = 0.3


class Effect(NamedTuple):
    label: str
    cell: Comparison | None
    """None for a baseline."""
    seeds: list[float]


Panels = dict[str | None, list[Effect]]


def of_rows(results: Summary) -> Panels:
    metric, panels = results["metric"], Panels()
    rows = {row["label"]: row for row in results["rows"]}

    def seeds(row: RowSummary, against: RowSummary) -> list[float]:
        return [
            x - (against["metrics"][metric]["mean"] or 0) for x in row["metrics"][metric]["values"]
        ]

    baselines: dict[str | None, RowSummary] = {}
    for row in rows.values():
        baseline, cell = baselines.setdefault(row["column"], row), row["metrics"][metric]
        if cell["interval"]:
            first = Effect(baseline["line"], None, seeds(baseline, baseline))
            panels.setdefault(row["column"], [first]).append(
                Effect(row["line"], cell, seeds(row, baseline))
            )
    for each in results["contrasts"]:
        first_row, second_row = rows[each["first"]], rows[each["second"]]
        if (test := each["metrics"][metric])["interval"]:
            label = f"{second_row['label']} vs. {first_row['label']}"
            panels.setdefault("Contrasts", []).append(
                Effect(label, test, seeds(second_row, first_row))
            )
    return panels


def of_factors(results: Summary) -> Panels:
    panels = Panels()
    for each in filter(lambda each: each["interval"], results["main_effects"]):
        against = f"Against {each['against']}" * (results["design"] != SCREENING)
        panels.setdefault(", ".join(filter(None, [against, each["column"]])), []).append(
            Effect(each["level"], each, [])
        )
    return panels


def draw(panels: Panels, results: Summary, path: Path) -> None:
    scale = Scale.of(results, results["metric"])
    labels = [[wrapped(effect.label) for effect in effects] for effects in panels.values()]
    tallest = max(label.count("\n") + 1 for each in labels for label in each)
    heights = [max(LINE_HEIGHT, 0.17 * tallest) * (len(each) + 0.4) for each in labels]
    with figure(path, 4.4, height_of(heights)) as drawn:
        stacked = stack(drawn, heights, sharex=True).flat  # so that sizes compare across panels
        for axes, column, names in zip(stacked, panels, labels, strict=True):
            axes.tick_params(labelbottom=True)
            axes.axvline(0, color=COLOURS[0], linewidth=0.8, zorder=1)
            dots = [
                (x, at + 0.24) for at, effect in enumerate(panels[column]) for x in effect.seeds
            ]
            if dots:
                axes.plot(*zip(*dots, strict=True), ".", color=COLOURS[-1], markersize=4.5)
            for at, (_, cell, _) in enumerate(panels[column]):
                if cell:
                    fill = COLOURS[1] if cell["significant"] else "white"
                    dashes = "-" if cell["counts_seeds"] else ":"
                    axes.plot(cell["interval"], [at, at], color=COLOURS[1], linestyle=dashes)
                    axes.plot(cell["delta"], at, "o", color=COLOURS[1], markerfacecolor=fill, ms=5)
            axes.set_yticks(range(len(names)), names)
            axes.set(ylim=(len(names) - 0.35, -0.6), xlabel=f"Δ {scale.title}")
            axes.tick_params(axis="y", length=0)
            name_panel(axes, column)
