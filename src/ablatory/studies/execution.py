"""Sees runs through: launches what they lack, and tells the display, W&B and the caller."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from ablatory.files import Json
from ablatory.launch.display import Display
from ablatory.launch.launcher import Launcher, open_workers
from ablatory.notices import say, warnings_so_far
from ablatory.pipeline.agenda import Agenda, make_agenda
from ablatory.pipeline.catalog import StoredRun
from ablatory.pipeline.forecast import Forecaster, total
from ablatory.pipeline.planner import Planner, Run, Step
from ablatory.pipeline.record import Record
from ablatory.pipeline.stale import stale_runs, stale_steps
from ablatory.pipeline.store import FORMAT
from ablatory.tracking.tracker import Tracker


class Execution:
    """A study adds all its runs and calls `run`. A sweep adds and drops them as it advances."""

    def __init__(
        self,
        planner: Planner,
        like: Sequence[Run],
        group: str | None,
        fresh: bool,
        more: int = 0,
        to_load: Collection[Run] = (),
    ) -> None:
        """Workers are chosen for the runs in `like`, and for `more` of that sort."""
        self.to_load = set(to_load)
        """The runs that must end with their weights, and not only with their scores."""
        self.planner, self.store, self.fresh = planner, planner.store, fresh
        config = like[0].config
        steps = (
            list(dict.fromkeys(step for run in like for step in run.steps))
            if more
            else make_agenda(like, self.store, fresh, self.to_load).pending
        )
        self.workers = open_workers(config, self.store, steps, more)
        # A trial may draw a tokenizer that cannot be, but a corpus that all share must be sound.
        corpora = {run.named_steps["prepare"] for run in like}
        self.launcher = Launcher(planner, self.workers, fresh, strict=not more or len(corpora) == 1)
        self.board = self.launcher.board
        self.tracker = Tracker(config.logger, self.store, group)
        self.open: dict[str, Run] = {}
        self.records: dict[str, Record] = {}
        self.failures: dict[str, Json] = {}
        self.borrowed: dict[str, Record] = {}
        self._lent: dict[Run, Record] = {}
        self.unplanned = 0
        """How many runs the display should still expect."""
        self._names: dict[str, str] = {}
        self._labels: dict[Step, str] = {}
        self._agendas: list[Agenda] = []
        self._unregistered: list[Run] = []
        self._display = Display(self.board, self._labels, self.workers.capacity)

    def add(self, runs: Mapping[Run, str], borrowed: Mapping[str, Record] = {}) -> None:
        """`runs` maps each to its name. `borrowed` records, by id, stand in for making a run."""
        known = self.open.keys() | self.records.keys()
        new = {run.id: run for run in runs if run.id not in known}
        self.open |= new
        self.borrowed |= borrowed
        self._lent |= {run: borrowed[run.id] for run in new.values() if run.id in borrowed}
        for run, name in runs.items():
            self._names.setdefault(run.id, name)
            self.failures.pop(run.id, None)
        self._label(list(new.values()))
        own = [run for run in new.values() if run.id not in borrowed]
        self._unregistered += own
        self._agendas.append(make_agenda(own, self.store, self.fresh, self.to_load))
        for step, fault in self._agendas[-1].faults.items():
            say(f"{self._labels[step]}: {fault}; `{step.kind}` is to be made again")
        self.launcher.add(self._agendas[-1])

    def drop(self, run: Run, reason: str) -> None:
        """Stop what only this run needs."""
        del self.open[run.id]
        needed = {step for other in self.open.values() for step in other.steps}
        self.launcher.withdraw(set(run.steps) - needed)
        self.tracker.pruned(run.id, reason)

    def curve(self, run: Run) -> list[Json]:
        """So far."""
        if record := self.records.get(run.id):
            return list(record.run["curve"])
        return list(self.board.progress.get(run.named_steps["train"], {"curve": []})["curve"])

    @property
    def notes(self) -> list[str]:
        """The warnings of what was reused though other code or libraries made it."""
        steps = self._gathered(lambda agenda: agenda.other_code)
        return [*stale_steps(steps, self.store), *stale_runs(self._lent)]

    def steps(self) -> Json:
        pending, board = self._gathered(lambda agenda: agenda.pending), self.board
        reused = [x for x in self._gathered(lambda agenda: agenda.reused) if x not in board.made]
        return {
            "ran": [step.kind for step in pending if step in board.made],
            "reused": [step.kind for step in dict.fromkeys((*reused, *board.made_elsewhere))],
        }

    def preview(self) -> Json:
        """What a dry run prints."""
        pending = self._gathered(lambda agenda: agenda.pending)
        actions = {"run": pending, "reuse": self._gathered(lambda agenda: agenda.reused)}
        forecaster = Forecaster(self.planner)
        forecasts = {step: forecaster.forecast(step) for step in pending}
        at_once = min(self.workers.capacity, max(1, sum(x.kind == "train" for x in pending)))
        return {
            "format": FORMAT,
            "dry_run": True,
            "estimate": total(list(forecasts.values()), at_once),
            "warnings": [*warnings_so_far(), *self.notes],
            "steps": {**self.steps(), "ran": [step.kind for step in pending]},
            "plan": [
                {"step": step.id, "action": action, "for": self._labels[step]}
                | forecasts.get(step, {})
                for action, steps in actions.items()
                for step in steps
            ],
        }

    def run(self, on_end: Callable[[], object] = lambda: None) -> None:
        """Once it is opened. `on_end` is called whenever runs have ended, while others remain."""
        while self.open:
            if self.advance() and self.open:
                self.launch()
                on_end()

    @contextmanager
    def opened(self) -> Iterator[None]:
        with closing(self.tracker), self.working():
            yield

    @contextmanager
    def working(self) -> Iterator[None]:
        """For a caller that has more to tell the tracker afterwards, and closes it."""
        self.store.create()
        with self.launcher.opened(), closing(self._display):
            yield

    def launch(self) -> None:
        while self._unregistered:
            self._register(self._unregistered.pop(0))
        self.launcher.fill()

    def advance(self) -> bool:
        """Do a moment's work, and say whether any run has ended."""
        self.launch()
        if self._take_stock():
            return True
        self.launcher.listen()
        ended = self._take_stock()
        self._display.update(len(self._names) - len(self.open), len(self._names), self.unplanned)
        return ended

    def _gathered(self, part: Callable[[Agenda], list[Step]]) -> list[Step]:
        return list(dict.fromkeys(step for agenda in self._agendas for step in part(agenda)))

    def _label(self, runs: list[Run]) -> None:
        """A step is named after the first run that it is a part of, or else a teacher of."""
        for run in runs:
            for name, step in run.named_steps.items():
                if step.kind == "prepare":
                    self._labels.setdefault(step, f"data={run.config.data.name}")
                elif name != "teacher":
                    self._labels.setdefault(step, self._names[run.id])
        for run in runs:
            if teacher := run.named_steps.get("teacher"):
                self._labels.setdefault(teacher, f"the teacher of {self._names[run.id]}")

    def _register(self, run: Run) -> None:
        StoredRun(self.store, run.id).register(
            {
                "format": FORMAT,
                "overrides": list(map(str, run.overrides)),
                "config_dirs": list(map(str, self.planner.composer.own_dirs)),
                "config": run.config.written(),
                "notes": run.notes,
                "steps": {name: step.id for name, step in run.named_steps.items()},
                "outside": {role: str(at) for x in run.steps for role, at in x.outside.items()},
                "import_roots": self.planner.composer.import_roots,
            },
            [step.settings for step in run.steps],
        )

    def _take_stock(self) -> bool:
        """Pass on each open run's news, and say whether any has ended."""
        board, before = self.board, len(self.open)
        unmade = board.unmade()
        for run in list(self.open.values()):
            failure = next(filter(None, map(board.failed.get, run.steps)), None)
            if failure or run.named_steps["train"] in board.progress:
                self._show(run)
            if failure:
                self._fail(run, failure)
            elif run.steps[-1] not in unmade:
                self._finish(run)
        return len(self.open) < before

    def _show(self, run: Run) -> None:
        self.tracker.show(run.id, self._names[run.id], run.config, self.curve(run))

    def _fail(self, run: Run, failure: Json) -> None:
        del self.open[run.id]
        self.failures[run.id] = failure
        self.tracker.failed(run.id, failure["reason"])
        say(f"{self._names[run.id]}: failed: {failure['reason']} (see {failure['log']})")

    def _finish(self, run: Run) -> None:
        del self.open[run.id]
        stored = None if run.id in self.borrowed else StoredRun(self.store, run.id)
        record = self.records[run.id] = stored.record() if stored else self.borrowed[run.id]
        self._show(run)
        self.tracker.done(run.id, record.run, stored)
        if run.steps[-1] in self.board.made:
            say(f"{self._names[run.id]}: done")
