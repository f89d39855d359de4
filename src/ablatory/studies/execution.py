"""Sees runs through: launches what they lack, and tells the display, W&B and the caller."""

from collections.abc import Callable, Mapping
from contextlib import closing
from functools import cached_property

from ablatory.files import Json
from ablatory.launch.display import Display
from ablatory.launch.local import Board, LocalLauncher
from ablatory.launch.resources import allot
from ablatory.notices import say
from ablatory.pipeline.agenda import make_agenda
from ablatory.pipeline.catalog import StoredRun
from ablatory.pipeline.planner import Planner, Run, Step
from ablatory.pipeline.record import Record
from ablatory.pipeline.store import FORMAT
from ablatory.tracking.tracker import Tracker


class Execution:
    def __init__(
        self,
        planner: Planner,
        runs: Mapping[Run, str],
        study: str | None,
        fresh: bool,
        borrowed: Mapping[str, Record] = {},
    ) -> None:
        """`runs` maps each to its name. `borrowed` records, by id, stand in for making a run."""
        self.planner, self.store, self.names, self.fresh = planner, planner.store, runs, fresh
        self.runs = list({run.id: run for run in runs}.values())
        self.borrowed = borrowed
        own_runs = [run for run in self.runs if run.id not in borrowed]
        self.agenda = make_agenda(own_runs, self.store, fresh)
        self.board = Board(list(self.agenda.pending))
        self.resources = allot(self.runs[0].config.launcher, self.agenda.pending)
        self.tracker = Tracker(self.runs[0].config.logger, self.store, study)
        self.records: dict[str, Record] = {}
        self.errors: dict[str, str] = {}

    @cached_property
    def notes(self) -> list[str]:
        if not (steps := self.agenda.other_code):
            return []
        kinds = ", ".join(dict.fromkeys(step.kind for step in steps))
        return [f"Reused {len(steps)} steps that other code made ({kinds}); --fresh remakes them."]

    def steps(self) -> Json:
        made, made_elsewhere = set(self.board.made), self.board.made_elsewhere
        return {
            "ran": [step.kind for step in self.agenda.pending if step in made],
            "reused": [step.kind for step in (*self.agenda.reused, *made_elsewhere)],
        }

    def preview(self) -> Json:
        """What a dry run prints."""
        actions = {"run": self.agenda.pending, "reuse": self.agenda.reused}
        return {
            "format": FORMAT,
            "dry_run": True,
            "warnings": self.notes,
            "steps": {**self.steps(), "ran": [step.kind for step in self.agenda.pending]},
            "plan": [
                {"step": step.id, "action": action, "for": self._labels[step]}
                for action, steps in actions.items()
                for step in steps
            ],
        }

    def run(self, on_end: Callable[[], object] = lambda: None) -> None:
        """`on_end` is called whenever runs have ended, while others remain."""
        self.store.create()
        for run in self.runs:
            if run.id not in self.borrowed:
                self._register(run)
        roots = self.planner.composer.import_roots
        launcher = LocalLauncher(self.store, self.agenda, self.resources, roots, self.fresh)
        display = Display(self.board, self._labels, len(self.runs), self.resources.workers)

        def watch() -> None:
            if self._take_stock() and self.board.running:
                on_end()
            display.update(ended=len(self.records) + len(self.errors))

        with closing(self.tracker), display:
            self._take_stock()
            launcher.run(self.board, watch)

    @cached_property
    def _labels(self) -> dict[Step, str]:
        labels: dict[Step, str] = {}
        for run in reversed(self.runs):
            if teacher := run.named_steps.get("teacher"):
                labels.setdefault(teacher, f"the teacher of {self.names[run]}")
            for name, step in run.named_steps.items():
                if step.kind == "prepare":
                    labels[step] = f"data={run.config.data.name}"
                elif name != "teacher":
                    labels[step] = self.names[run]
        return labels

    def _register(self, run: Run) -> None:
        StoredRun(self.store, run.id).register(
            {
                "format": FORMAT,
                "overrides": list(map(str, run.overrides)),
                "config_dirs": list(map(str, self.planner.composer.own_dirs)),
                "config": run.config.tree(),
                "steps": {name: step.id for name, step in run.named_steps.items()},
                "outside": {role: str(at) for x in run.steps for role, at in x.outside.items()},
                "import_roots": self.planner.composer.import_roots,
            }
        )

    def _take_stock(self) -> bool:
        """Pass on each open run's news, and say whether any has ended."""
        board, ended = self.board, False
        unmade = {*board.waiting, *board.running}
        for run in self.runs:
            if run.id in self.records or run.id in self.errors:
                continue
            failure = next(filter(None, map(board.failed.get, run.steps)), None)
            progress = board.progress.get(run.named_steps["train"])
            if failure or progress:
                self._show(run, progress["curve"] if progress else [])
            if failure:
                self._fail(run, failure)
            elif run.steps[-1] not in unmade:
                self._finish(run)
            ended = ended or run.id in self.records or run.id in self.errors
        return ended

    def _show(self, run: Run, curve: list[Json]) -> None:
        self.tracker.show(run.id, self.names[run], run.config.tree(), curve)

    def _fail(self, run: Run, failure: Json) -> None:
        self.errors[run.id] = failure["reason"]
        self.tracker.failed(run.id, failure["reason"])
        say(f"{self.names[run]}: failed: {failure['reason']} (see {failure['log']})")

    def _finish(self, run: Run) -> None:
        stored = None if run.id in self.borrowed else StoredRun(self.store, run.id)
        record = self.records[run.id] = stored.record() if stored else self.borrowed[run.id]
        self._show(run, record.run["curve"])
        self.tracker.done(run.id, record.run, stored)
        if run.steps[-1] in self.board.made:
            say(f"{self.names[run]}: done")
