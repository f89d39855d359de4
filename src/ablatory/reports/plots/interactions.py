"""A heat map for each two factors of a grid."""

from pathlib import Path

import numpy as np

from ablatory.analysis.cells import Scale, half_width
from ablatory.analysis.documents import Interaction, Summary
from ablatory.reports.figures import figure
from ablatory.reports.plots.panels import height_of, name_panel, stack, wrapped


def draw(pairs: list[Interaction], results: Summary, path: Path) -> None:
    scale = Scale.of(results, results["metric"])
    # Were the largest excess always the darkest, mere noise would look like a finding.
    noise = max((half_width(x) for x in results["main_effects"] if x["interval"]), default=0)
    darkest = 1.2 * max(2 * noise, *(np.abs(each["excess"]).max() for each in pairs)) or 1
    heights = [0.5 * len(each["levels"][0]) for each in pairs]
    width = max(3.0, 0.95 * max(len(each["levels"][1]) for each in pairs))
    with figure(path, width, height_of(heights)) as drawn:
        for axes, each in zip(stack(drawn, heights).flat, pairs, strict=True):
            sizes = np.abs(each["excess"])
            axes.pcolormesh(each["excess"], cmap="RdBu", vmin=-darkest, vmax=darkest, ec="white")
            for (down, across), size in np.ndenumerate(sizes):
                mean, excess = each["means"][down][across], each["excess"][down][across]
                text = f"{scale.plain(mean)}\n{scale.signed(excess)}"
                ink = "white" if size > 0.6 * darkest else "black"
                axes.text(across + 0.5, down + 0.5, text, ha="center", va="center", color=ink)
            sides = zip((axes.yaxis, axes.xaxis), each["factors"], each["levels"], strict=True)
            for axis, factor, levels in sides:
                names = [wrapped(level.removeprefix(f"{factor}=")) for level in levels]
                axis.set_ticks(np.arange(len(levels)) + 0.5, names)
                axis.set_label_text(factor)
            if max(len(label.get_text()) for label in axes.get_xticklabels()) > 12:
                axes.tick_params(axis="x", labelrotation=25, labelrotation_mode="xtick")
            axes.invert_yaxis()
            axes.grid(False)
            axes.spines[:].set_visible(False)
            axes.tick_params(length=0)
            axes.set_title(f"{scale.title}, and its excess", loc="right")
            name_panel(axes, each["column"])
