"""One progress display for a whole study: live on a terminal, and plain lines elsewhere."""

import sys
import time
from collections.abc import Mapping

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ablatory.launch.board import Board
from ablatory.notices import say
from ablatory.pipeline.planner import Step
from ablatory.pipeline.steps import TRAININGS

SECONDS_BETWEEN_LINES = 20
DOING = {
    "prepare": "preparing",
    "distil": "distilling",
    "align": "aligning",
    "train": "training",
    "finetune": "fine-tuning",
    "decode": "decoding",
    "score": "scoring",
}


class Display:
    def __init__(self, board: Board, labels: Mapping[Step, str], workers: int) -> None:
        self.board, self.labels, self.workers = board, labels, workers
        self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True)
        self._announced: set[Step] = set()
        self._printed = time.monotonic()

    def close(self) -> None:
        if self._live.is_started:
            self._live.stop()

    def update(self, ended: int, runs: int, unplanned: int) -> None:
        if not self.board.running:
            return
        left = seconds_left(self.board, self.workers, unplanned)
        headline = f"{ended} of {runs + unplanned} runs"
        headline += f", about {duration(left)} left" if left else ""
        if sys.stderr.isatty():
            self._live.start()
            self._live.update(Group(Text(headline, "bold"), self._table()), refresh=True)
            return
        silent = self._announced | self.board.queued
        for step in self.board.running:
            if step not in silent and step.kind not in ("decode", "score"):
                self._announced.add(step)
                say(f"{self.labels[step]}: {DOING[step.kind]}")
        if time.monotonic() - self._printed > SECONDS_BETWEEN_LINES:
            self._printed = time.monotonic()
            say(headline)
            for step in self.board.running:
                say(f"  {self.labels[step]}: {self._state(step)}")

    def _table(self) -> Table:
        table = Table.grid(padding=(0, 2))
        for step in self.board.running:
            progress = self.board.progress.get(step, {"total": 1, "update": 0})
            bar = ProgressBar(progress["total"], progress["update"], width=16)
            table.add_row(Text(self.labels[step]), bar, Text(self._state(step), no_wrap=True))
        return table

    def _state(self, step: Step) -> str:
        if step in self.board.queued:
            return "queued"
        if (progress := self.board.progress.get(step)) is None:
            return DOING[step.kind]
        update, total = progress["update"], progress["total"]
        left = duration((total - update) * progress["pace"])
        if (curve := progress.get("curve")) is None:
            return f"{DOING[step.kind]}, pair {update:,}/{total:,}, {left}"
        parts = [f"step {update}/{total}", f"loss {curve[-1]['train/loss']:.2f}"]
        monitor = step.config.trainer.monitor
        scores = [at[f"valid/{monitor}"] for at in curve if "valid/loss" in at]
        parts += [f"valid. {monitor} {score:.2f}" for score in scores[-1:]]
        return ", ".join([*parts, left])


def seconds_left(board: Board, workers: int, unplanned: int = 0) -> float | None:
    """Of training, if the runs still to come take as long as those seen so far."""
    if not (seen := [at for at in board.progress.values() if "curve" in at]):
        return None
    usual = sum(at["total"] * at["pace"] for at in seen) / len(seen)
    busy = [
        (at["total"] - at["update"]) * at["pace"] if (at := board.progress.get(step)) else usual
        for step in board.running
        if step.kind in TRAININGS
    ]
    queued = unplanned + sum(step.kind == "train" for step in board.waiting)
    busy += [0.0] * min(queued, workers - len(busy))
    for _ in range(queued):
        busy[busy.index(min(busy))] += usual
    return max(busy, default=None)


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"
