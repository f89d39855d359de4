"""Quality against latency, as an SVG file whose bytes depend on the results alone."""

import warnings
from pathlib import Path

from ablatory.files import Json, replacing
from ablatory.reporting.cells import title

FILE = "speed.svg"
MARKERS = "osD^v"
STYLE = {"svg.hashsalt": "ablatory", "svg.fonttype": "none", "text.parse_math": False}


def draw(results: Json, folder: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

    metric = results["metric"]
    rows = [row for row in results["rows"] if row["speed"]["batch_1_ms"]]
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the viewer's fonts draw the text
        figure = Figure(figsize=(6, 4))
        axes = figure.subplots()
        points = [
            axes.errorbar(
                row["speed"]["batch_1_ms"],
                row["metrics"][metric]["mean"],
                yerr=row["metrics"][metric]["sd"],
                fmt=MARKERS[index % len(MARKERS)],
                color=f"C{index + index // 10}",
                capsize=3,
            )
            for index, row in enumerate(rows)
        ]
        axes.set(xscale="log", xlabel="Median latency at batch 1, ms", ylabel=title(metric))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3)
        labels = [row["label"] for row in rows]
        axes.legend(points, labels, loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False)
        with replacing(folder / FILE) as scratch:
            figure.savefig(scratch, format="svg", bbox_inches="tight", metadata={"Date": None})
