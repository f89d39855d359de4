"""A study's figures. Each is drawn only where the results give it something to show."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ablatory.analysis.curves import curve_panels
from ablatory.analysis.documents import Summary
from ablatory.analysis.table import StudyTable
from ablatory.reports.plots import costs, curves, effects, interactions, lengths, trends

Drawing = Callable[[Path], None]


def available(table: StudyTable, results: Summary) -> dict[str, Drawing]:
    """Return by name a function that draws each figure, with a panel for each column."""
    kinds: dict[str, tuple[Callable[..., None], object]] = {
        "effects": (effects.draw, effects.of_rows(results)),
        "main_effects": (effects.draw, effects.of_factors(results)),
        "interactions": (interactions.draw, results["interactions"]),
        "trends": (trends.draw, trends.panels(table)),
        "speed": (partial(costs.draw_speed, costs.searched(table)), costs.timed(results)),
        "training_time": (costs.draw_training_time, costs.trained(results)),
        "parameters": (costs.draw_size, costs.sized(results)),
        "lengths": (lengths.draw, lengths.panels(results)),
        "curves": (curves.draw, curve_panels(table)),
    }
    return {
        name: partial(draw, panels, results) for name, (draw, panels) in kinds.items() if panels
    }
