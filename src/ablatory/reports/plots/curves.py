"""Validation scores during training, by update and by time."""

from pathlib import Path

from ablatory.analysis.curves import Panel
from ablatory.analysis.documents import Summary
from ablatory.reports.figures import figure
from ablatory.reports.plots.panels import add_legend, height_of, looks, name_panel, stack

MOST_MARKS = 8


def draw(found: list[Panel], results: Summary, path: Path) -> None:
    styles, heights = looks(results), [2.6] * len(found)
    with figure(path, 6, height_of(heights)) as drawn:
        for pair, panel in zip(stack(drawn, heights, 2, sharey="row"), found, strict=True):
            marks = {}
            for line, curve in panel.curves.items():
                scores, style = curve[..., 2], styles[line]
                style = style | {
                    "markevery": -(-scores.shape[1] // MOST_MARKS),
                    "fillstyle": "none",
                }
                for axes, places in zip(pair, curve[..., :2].mean(0).T, strict=True):
                    [marks[line]] = axes.plot(places, scores.mean(0), **style)
                    band = {"color": style["color"], "alpha": 0.15, "linewidth": 0}
                    axes.fill_between(places, scores.min(0), scores.max(0), **band)
            pair[0].set(xlabel="Updates", ylabel=panel.score)
            pair[1].set(xlabel="Seconds of training")
            name_panel(pair[0], panel.title)
            add_legend(pair[1], marks)
