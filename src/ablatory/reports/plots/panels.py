"""What the figures share: panels that stand above each other, and labels that fit."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ablatory.analysis.documents import Summary
from ablatory.reports.figures import BESIDE, look

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LONGEST_LINE = 44
GAP = 0.85
"""Inches between panels, for the one's axis and the other's title."""
LEGEND_LINES = 14


def height_of(heights: Sequence[float]) -> float:
    return sum(heights) + GAP * (len(heights) - 1)


def stack(
    drawn: "Figure", heights: Sequence[float], across: int = 1, gap: float = 0.1, **options: Any
) -> Any:
    """(panels, across) axes of those heights in inches. Labels stand outside the figure's size."""
    room = {"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": gap}
    spacing = {"hspace": GAP * len(heights) / sum(heights), "height_ratios": heights}
    return drawn.subplots(
        len(heights), across, squeeze=False, gridspec_kw=room | spacing, **options
    )


def tiles(drawn: "Figure", count: int, across: int) -> list[Any]:
    """Return that many axes, each as tall as the figure was."""
    heights = [drawn.get_figheight()] * -(-count // across)
    drawn.set_figheight(height_of(heights))
    found = list(stack(drawn, heights, across, gap=0.35).flat)
    for spare in found[count:]:
        spare.remove()
    return found[:count]


def looks(results: Summary) -> dict[str, dict[str, Any]]:
    """Return each row's plot style, which is the same in every figure and panel."""
    lines = dict.fromkeys(row["line"] for row in results["rows"])
    return {line: look(index) for index, line in enumerate(lines)}


def wrapped(label: str) -> str:
    printable = "".join(filter(str.isprintable, " ".join(label.split())))
    return textwrap.fill(printable, LONGEST_LINE)


def name_panel(axes: "Axes", column: str | None) -> None:
    if column:
        axes.set_title(wrapped(column), loc="left", fontweight="bold")


def add_legend(axes: "Axes", marks: dict[str, Any]) -> None:
    # A label that begins with an underscore would be left out, so the texts are set afterwards.
    across = -(-len(marks) // LEGEND_LINES)
    legend = axes.legend(marks.values(), ["x"] * len(marks), ncols=across, fontsize=8, **BESIDE)
    for text, label in zip(legend.get_texts(), marks, strict=True):
        text.set_text(wrapped(label))
