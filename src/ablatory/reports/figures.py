"""Figures as SVG and PDF, whose bytes depend on what is drawn and on nothing else."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ablatory.files import replacing

if TYPE_CHECKING:
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

UNDATED = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
COLOURS = ("#1b1f24", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8a8f98")
"""Okabe and Ito's, which colour-blind readers tell apart. In grey, marks and dashes do that."""
MARKERS = "osD^vPX<>*p"
DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
CHINESE_FONTS = (
    "Noto Sans CJK SC",
    "Source Han Sans SC",
    "WenQuanYi Micro Hei",
    "PingFang SC",
    "Microsoft YaHei",
)
STYLE = {
    "svg.hashsalt": "ablatory",
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.3,
}
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "frameon": False}
"""Where a legend stands."""


@contextmanager
def figure(path: Path, width: float = 6, height: float = 4) -> Iterator["Figure"]:
    """Yield a figure, and then save it as SVG and PDF with room for all its labels."""
    import matplotlib.style
    from matplotlib.figure import Figure

    # A fallback font may have no bold, which is no news to the user.
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    style = ["default", STYLE, {"font.family": _fonts()}]  # whatever the user's matplotlibrc says
    with matplotlib.style.context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # in an SVG, the viewer's fonts draw the text
        yield (drawn := Figure(figsize=(width, height), dpi=72))
        box = drawn.get_tightbbox().padded(0.1)
        for suffix, metadata in UNDATED.items():
            with replacing(path.with_suffix(suffix)) as scratch:
                drawn.savefig(scratch, format=suffix[1:], bbox_inches=box, metadata=metadata)


def look(index: int) -> dict[str, Any]:
    """How one of several series is drawn."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index % len(DASHES)],
        "markersize": 4.5,
        "linewidth": 1.2,
    }


def plain_ticks(axis: "Axis", multiples: tuple[int, ...]) -> None:
    """Label a logarithmic axis with plain numbers."""
    from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

    axis.set_major_locator(LogLocator(subs=multiples))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


@cache
def _fonts() -> list[str]:
    """Return the font families, each a fallback for those before it."""
    from matplotlib.font_manager import fontManager

    installed = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *[name for name in CHINESE_FONTS if name in installed][:1], "sans-serif"]
