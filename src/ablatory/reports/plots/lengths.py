"""Quality by the examples' length."""

from pathlib import Path

from ablatory.analysis.cells import Scale
from ablatory.analysis.documents import RowSummary, Summary
from ablatory.reports.figures import figure
from ablatory.reports.plots.panels import add_legend, height_of, looks, name_panel, stack

Panels = dict[tuple[str | None, tuple[str, ...]], list[RowSummary]]
"""Rows by their column and their ranges, which differ between test sets."""


def panels(results: Summary) -> Panels:
    found = Panels()
    for row in results["rows"]:
        if ranges := tuple(f"{x['words']}\n({x['sentences']})" for x in row["by_length"]):
            found.setdefault((row["column"], ranges), []).append(row)
    return found


def draw(found: Panels, results: Summary, path: Path) -> None:
    scale, styles, heights = (
        Scale.of(results, results["metric"]),
        looks(results),
        [2.6] * len(found),
    )
    with figure(path, 4.2, height_of(heights)) as drawn:
        for axes, ((column, ranges), rows) in zip(
            stack(drawn, heights).flat, found.items(), strict=True
        ):
            marks = {}
            for row in rows:
                means = [each["mean"] for each in row["by_length"]]
                [marks[row["line"]]] = axes.plot(means, **styles[row["line"]])
            axes.set_xticks(range(len(ranges)), ranges)
            axes.set(xlabel=f"Length of the {results['length_of']}", ylabel=scale.title)
            name_panel(axes, column)
            add_legend(axes, marks)
