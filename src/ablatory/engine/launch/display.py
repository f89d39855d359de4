"""One progress display for a whole study: live on a terminal, and plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Mapping
from itertools import islice
from statistics import fmean

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ablatory.engine.launch.workers import StepStates
from ablatory.engine.step import Step
from ablatory.measurement import Progress
from ablatory.notices import duration, say

SECONDS_BETWEEN_LINES = 20
FEWEST_UPDATES, FEWEST_SECONDS = 5, 5
MOST_FORECASTS = 100
"""How many waiting trainings are looked up in the store, which takes a moment for each."""

Forecasts = Callable[[Step], float | None]
"""Gives a step's seconds going by the store, if they are known."""


class Display:
    def __init__(self, states: StepStates, labels: Mapping[Step, str], forecast: Forecasts) -> None:
        self.states, self.labels, self.forecast = states, labels, forecast
        self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True)
        self._announced: set[Step] = set()
        self._printed = time.monotonic()

    def close(self) -> None:
        if self._live.is_started:
            self._live.stop()

    def update(self, ended: int, runs: int, unplanned: int, workers: int) -> None:
        if not self.states.running:
            return
        left = seconds_left(self.states, workers, self.forecast, unplanned)
        headline = f"{ended} of {runs + unplanned} runs"
        headline += f", about {duration(left)} left" if left else ""
        if sys.stderr.isatty():
            self._live.start()
            self._live.update(Group(Text(headline, "bold"), self._table()), refresh=True)
            return
        silent = self._announced | self.states.queued
        for step in self.states.running:
            if step not in silent and not step.is_brief:
                self._announced.add(step)
                say(f"{self.labels[step]}: {step.activity}")
        if time.monotonic() - self._printed > SECONDS_BETWEEN_LINES:
            self._printed = time.monotonic()
            say(headline)
            for step in self.states.running:
                say(f"  {self.labels[step]}: {self._state(step)}")

    def _table(self) -> Table:
        table = Table.grid(padding=(0, 2))
        for step in self.states.running:
            at = self.states.progress.get(step)
            bar = ProgressBar(at["total"] if at else 1, at["update"] if at else 0, width=16)
            table.add_row(Text(self.labels[step]), bar, Text(self._state(step), no_wrap=True))
        return table

    def _state(self, step: Step) -> str:
        if step in self.states.queued:
            return "queued"
        if (progress := self.states.progress.get(step)) is None:
            return step.activity
        left = [duration(_seconds_to_go(progress))] if _has_a_pace(progress) else []
        return ", ".join([step.describe(progress), *left])


def seconds_left(
    states: StepStates, workers: int, forecast: Forecasts, unplanned: int = 0
) -> float | None:
    """Estimate the training that is left.

    A run to come takes its forecast, scaled by how forecasts have held so far. Without one, it
    takes the mean of the runs so far.
    """
    seen = {step: at for step, at in states.progress.items() if step.trains and _has_a_pace(at)}
    if not seen:
        return None
    lasts = {step: (at["total"] or 0) * at["pace"] for step, at in seen.items()}
    usual = fmean(lasts.values())
    checks = [(lasts[x], said) for x in islice(lasts, MOST_FORECASTS) if (said := forecast(x))]
    scale = sum(x for x, _ in checks) / sum(said for _, said in checks) if checks else 1.0

    def expected(step: Step) -> float:
        return scale * (forecast(step) or 0) or usual

    busy = [
        _seconds_to_go(seen[x]) if x in seen else expected(x) for x in states.running if x.trains
    ]
    waiting = [step for step in states.waiting if step.trains]
    queued = list(map(expected, waiting[:MOST_FORECASTS]))
    queued += [usual] * (len(waiting) - len(queued) + unplanned)
    busy += [0.0] * min(len(queued), workers - len(busy))
    for seconds in queued:
        busy[busy.index(min(busy))] += seconds
    return max(busy, default=None)


def _has_a_pace(progress: Progress) -> bool:
    """The first updates are slow, and say little of the rest."""
    done, total = progress["update"], progress["total"]
    is_long_enough = done >= FEWEST_UPDATES and done * progress["pace"] >= FEWEST_SECONDS
    return bool(total) and (is_long_enough or 5 * done >= (total or 0))


def _seconds_to_go(progress: Progress) -> float:
    return ((progress["total"] or 0) - progress["update"]) * progress["pace"]
