"""The figures of a head ablation, each as wide as a paper's column and legible in grey."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ablatory.files import Json
from ablatory.recipes.seq2seq.inspection.head_cells import layer_name, scale_of
from ablatory.reports.figures import figure, look

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CELL = (0.5, 0.26)  # inches
CURVES = (3.2, 2.2)


def draw(heads: Json, folder: Path, stem: str) -> dict[str, Path]:
    """Writes each figure in both formats, and gives the SVG files by name."""
    rows, columns = _grid(heads, lambda _: 0)[1].shape
    table = (max(2.0, columns * CELL[0]), rows * CELL[1])
    plots = {
        "importance": (_importance, table),
        "masking": (_masking, table),
        "pruning": (_pruning, CURVES),
        "pruning-by-kind": (_pruning_by_kind, CURVES),
    }
    files = {name: folder / f"{stem}-{name}.svg" for name in plots}
    for name, (plot, size) in plots.items():
        with figure(files[name], *size) as drawn:
            plot(drawn.add_axes((0, 0, 1, 1)), heads)
    return files


def _importance(axes: "Axes", heads: Json) -> None:
    layers, values = _grid(heads, lambda head: head["importance"])
    _heat_map(axes, layers, values, values, "{:.2f}", "Blues")
    axes.set_title("Importance within the layer")


def _masking(axes: "Axes", heads: Json) -> None:
    """The darker, the more is lost. A gain stays pale."""
    layers, values = _grid(heads, lambda head: head["masked"]["delta"])
    losses = (values if heads["lower_is_better"] else -values).clip(min=0)
    shades = losses / (np.nanmax(losses) or 1)
    digits = 1 if np.nanmax(abs(values)) >= 2 else scale_of(heads).digits
    _heat_map(axes, layers, values, shades, f"{{:+z.{digits}f}}", "Oranges")
    axes.set_title(f"Δ {scale_of(heads).name} if masked (validation)")


def _grid(heads: Json, value: Callable[[Json], float]) -> tuple[list[str], np.ndarray]:
    """(layers, heads), with NaN where a layer has fewer."""
    layers = list(dict.fromkeys(map(layer_name, heads["heads"])))
    values = np.full((len(layers), max(each["head"] for each in heads["heads"])), np.nan)
    for each in heads["heads"]:
        values[layers.index(layer_name(each)), each["head"] - 1] = value(each)
    return layers, values


def _heat_map(
    axes: "Axes", layers: list[str], values: np.ndarray, shades: np.ndarray, form: str, colours: str
) -> None:
    axes.grid(False)
    axes.pcolormesh(shades, cmap=colours, vmin=0, vmax=1, edgecolors="white", linewidth=1)
    for row, column in np.argwhere(~np.isnan(values)):
        text = form.format(values[row, column]).replace("-", "−")
        ink = "white" if shades[row, column] > 0.65 else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink, size="small")
    numbers = np.arange(1, values.shape[1] + 1)
    axes.set_xticks(numbers - 0.5, numbers.astype(str))
    axes.set_yticks(np.arange(len(layers)) + 0.5, layers)
    axes.set(xlabel="Head", ylim=(len(layers), 0), frame_on=False)
    axes.tick_params(length=0)


def _pruning(axes: "Axes", heads: Json) -> None:
    _curve(axes, heads["pruning"], "test", "Test", look(0))
    _curve(axes, heads["pruning"], "valid", "Validation", look(1))
    _finish(axes, "Heads pruned, %", scale_of(heads).title)


def _pruning_by_kind(axes: "Axes", heads: Json) -> None:
    for index, (kind, stages) in enumerate(heads["pruning_by_kind"].items()):
        _curve(axes, stages, "test", kind.capitalize(), look(index))
    _finish(axes, "Heads of that kind pruned, %", f"{scale_of(heads).title} (test)")


def _curve(axes: "Axes", stages: list[Json], split: str, label: str, style: Json) -> None:
    """The band is the interval of the difference from the unpruned model."""
    shares, found = [100 * stage["share"] for stage in stages], [stage[split] for stage in stages]
    scores = [each["score"] for each in found]
    axes.plot(shares, scores, label=label, **style)
    band = scores[0] + np.array([each["interval"] for each in found]).T
    low, high = band.clip(min=0) if min(scores) >= 0 else band
    axes.fill_between(shares, low, high, color=style["color"], alpha=0.15, linewidth=0)


def _finish(axes: "Axes", across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up)
    axes.legend(
        loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False, columnspacing=1
    )
