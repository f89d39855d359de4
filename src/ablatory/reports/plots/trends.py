"""The leading metric against each numeric factor."""

from pathlib import Path

import numpy as np

from ablatory.analysis.cells import Scale
from ablatory.analysis.documents import SCREENING, Summary
from ablatory.analysis.series import Series, series_of
from ablatory.analysis.table import StudyTable
from ablatory.reports.figures import figure, look
from ablatory.reports.plots.panels import add_legend, name_panel, tiles

FEWEST_VALUES = 3
Panels = dict[tuple[str, str | None], list[Series]]
"""The series of each panel, by key and column."""


def panels(table: StudyTable) -> Panels:
    found = Panels()
    for series in series_of(table) if table.design != SCREENING else ():
        first = series.points[0][1].results[0]
        if all(row.results[0].has_test_of(first) for _, row in series.points):
            found.setdefault((series.key, series.column), []).append(series)
    return {at: x for at, x in found.items() if max(len(y.points) for y in x) >= FEWEST_VALUES}


def draw(found: Panels, results: Summary, path: Path) -> None:
    scale = Scale.of(results, results["metric"])
    cells = {row["label"]: row["metrics"][scale.metric] for row in results["rows"]}
    across = 1 if any(len(lines) > 1 for lines in found.values()) else min(3, len(found))
    with figure(path, 4.2 if across == 1 else 2.7 * across, 2.4) as drawn:
        for axes, ((key, column), lines) in zip(
            tiles(drawn, len(found), across), found.items(), strict=True
        ):
            marks = {}
            for index, series in enumerate(lines):
                places, own = (
                    [x for x, _ in series.points],
                    [cells[x.label] for _, x in series.points],
                )
                means, spreads = (np.array([x.get(k) or 0 for x in own]) for k in ("mean", "sd"))
                style = look(index + (len(lines) == 1)) | (
                    {"linestyle": "-"} if len(lines) == 1 else {}
                )
                [marks[" ".join(series.others) or "default"]] = axes.plot(places, means, **style)
                band = {"color": style["color"], "alpha": 0.15, "linewidth": 0}
                axes.fill_between(places, means - spreads, means + spreads, **band)
            values = sorted({x for series in lines for x, _ in series.points})
            if values[0] > 0 and values[-1] >= 4 * values[0]:
                axes.set_xscale("log")
                axes.minorticks_off()
            ticks = values[:: -(-len(values) // 7)]
            axes.set_xticks(ticks, [f"{x:,.0f}" if x >= 1000 else f"{x:.3g}" for x in ticks])
            axes.set(xlabel=results["layout"].get("settings", {}).get(key, key), ylabel=scale.title)
            name_panel(axes, column)
            if len(lines) > 1:
                add_legend(axes, marks)
