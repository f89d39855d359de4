"""Sees runs through: launches what they lack, and tells the display, W&B and the caller."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache, partial

from ablatory.engine.forecast import Forecaster, total
from ablatory.engine.launch.display import Display
from ablatory.engine.launch.launcher import Launcher, open_workers
from ablatory.engine.plan import ExecutionPlan, plan_execution, stale_runs, stale_steps
from ablatory.engine.planner import Planner, Run
from ablatory.engine.result import Result
from ablatory.engine.step import Step
from ablatory.engine.store import FORMAT, Failure
from ablatory.engine.tracking.tracker import Tracker
from ablatory.files import Json
from ablatory.measurement import Point
from ablatory.notices import say, warnings_so_far

FREE_SECONDS, SHARE_FOR_NEWS = 1.0, 0.05


class RunScheduler:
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
        """The runs in `like` name the launcher. A sweep keeps workers for `more` of that sort."""
        self.to_load = set(to_load)
        """The runs that must end with their weights, and not only with their scores."""
        self.planner, self.store, self.fresh = planner, planner.store, fresh
        config = like[0].config
        self.workers, self._is_sweep = open_workers(config, planner), bool(more)
        if more:
            self.workers.admit(list(dict.fromkeys(x for run in like for x in run.steps)), more)
        # A trial may draw what cannot be, but input that all share must be sound.
        checks = {step for run in like for step in run.steps[:1] if step.checks_input}
        self.launcher = Launcher(planner, self.workers, fresh, strict=not more or len(checks) == 1)
        self.states = self.launcher.states
        self.tracker = Tracker(config.logger, self.store, group)
        self.open: dict[str, Run] = {}
        self.results: dict[str, Result] = {}
        self.failures: dict[str, Failure] = {}
        self.borrowed: dict[str, Result] = {}
        self._lent: dict[Run, Result] = {}
        self.unplanned = 0
        """How many runs the display should still expect."""
        self._names: dict[str, str] = {}
        self._labels: dict[Step, str] = {}
        self._plans: list[ExecutionPlan] = []
        self._unregistered: list[Run] = []
        self._forecaster = Forecaster(planner)
        self._display = Display(self.states, self._labels, cache(self._expected_seconds))

    def add(self, runs: Mapping[Run, str], borrowed: Mapping[str, Result] = {}) -> None:
        """`runs` maps each to its name. `borrowed` results, by id, stand in for making a run."""
        known = self.open.keys() | self.results.keys()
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
        self.launcher.last_steps |= {run.steps[-1] for run in own}
        self._plans.append(plan_execution(own, self.store, self.fresh, self.to_load))
        for step, fault in self._plans[-1].faults.items():
            say(f"{self._labels[step]}: {fault}; `{step.name}` is to be made again")
        self.launcher.add(self._plans[-1])
        if not self._is_sweep:  # added seeds may need a GPU, though the first ones were all stored
            self.workers.admit([*self.states.running, *self.states.waiting])

    def drop(self, run: Run, reason: str) -> None:
        """Stop what only this run needs."""
        del self.open[run.id]
        needed = {step for other in self.open.values() for step in other.steps}
        self.launcher.withdraw(set(run.steps) - needed)
        self.tracker.pruned(run.id, reason)

    def curve(self, run: Run) -> list[Point]:
        """Return the run's curve so far."""
        if result := self.results.get(run.id):
            return result.curve
        progress = self.states.progress.get(run.main_step)
        return progress.get("curve", []) if progress else []

    @property
    def notes(self) -> list[str]:
        """The warnings of what was reused though other code or libraries made it."""
        steps = self._gathered(lambda plan: plan.other_code)
        return [*stale_steps(steps, self.store), *stale_runs(self._lent)]

    def steps(self) -> dict[str, list[str]]:
        pending, states = self._gathered(lambda plan: plan.pending), self.states
        reused = [x for x in self._gathered(lambda plan: plan.reused) if x not in states.made]
        return {
            "ran": [step.name for step in pending if step in states.made],
            "reused": [step.name for step in dict.fromkeys((*reused, *states.made_elsewhere))],
        }

    def preview(self) -> Json:
        """Return what a dry run prints."""
        pending = self._gathered(lambda plan: plan.pending)
        actions = {"run": pending, "reuse": self._gathered(lambda plan: plan.reused)}
        forecasts = {step: self._forecaster.forecast(step) for step in pending}
        at_once = min(self.workers.capacity, max(1, sum(x.trains for x in pending)))
        return {
            "format": FORMAT,
            "dry_run": True,
            "estimate": total(list(forecasts.values()), at_once),
            "warnings": [*warnings_so_far(), *self.notes],
            "steps": {**self.steps(), "ran": [step.name for step in pending]},
            "plan": [
                {"step": step.id, "action": action, "for": self._labels[step]}
                | dict(forecasts.get(step, {}))
                for action, steps in actions.items()
                for step in steps
            ],
        }

    def run(self, on_end: Callable[[], object] = lambda: None) -> None:
        """See the open runs through. `on_end` is called after some end while others remain.

        Where many end quickly, it is put off so that it takes a small share of the time.
        """
        started, spent, has_news = time.monotonic(), 0.0, False
        while self.open:
            has_news |= self.advance()
            allowed = FREE_SECONDS + SHARE_FOR_NEWS * (time.monotonic() - started)
            if has_news and self.open and spent <= allowed:
                self.launch()
                before, has_news = time.monotonic(), False
                on_end()
                spent += time.monotonic() - before

    @contextmanager
    def opened(self) -> Iterator[None]:
        with closing(self.tracker), self.working():
            yield

    @contextmanager
    def working(self) -> Iterator[None]:
        """Open the store, the workers and the display. The caller closes the tracker."""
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
        runs = len(self._names)
        self._display.update(runs - len(self.open), runs, self.unplanned, self.workers.capacity)
        return ended

    def _expected_seconds(self, step: Step) -> float | None:
        with suppress(Exception):  # no odd record in the store may stop a run
            return self._forecaster.forecast(step)["seconds"]
        return None

    def _gathered(self, part: Callable[[ExecutionPlan], list[Step]]) -> list[Step]:
        return list(dict.fromkeys(step for plan in self._plans for step in part(plan)))

    def _label(self, runs: list[Run]) -> None:
        """Name each step after the first run whose own it is, or else as a run labels it."""
        named = [(run, name, step) for run in runs for name, step in run.named_steps.items()]
        for run, name, step in sorted(named, key=lambda each: each[1] in each[0].labels):
            label = run.labels.get(name, "{}").replace("{}", self._names[run.id])
            self._labels.setdefault(step, label)

    def _register(self, run: Run) -> None:
        if self.store.is_read_only:
            return
        self.planner.Stored(self.store, run.id).register(
            {
                "format": FORMAT,
                "recipe": self.planner.name,
                "flags": self.planner.flags,
                "overrides": list(map(str, run.overrides)),
                "config_dirs": list(map(str, self.planner.composer.own_dirs)),
                "config": run.config.written(),
                "notes": run.notes,
                "trainings": run.trainings,
                "steps": {name: step.id for name, step in run.named_steps.items()},
                "outside": {role: str(at) for x in run.steps for role, at in x.outside.items()},
                "import_roots": self.planner.composer.import_roots,
            },
            [step.settings for step in run.steps],
        )

    def _take_stock(self) -> bool:
        """Pass on each open run's news, and say whether any has ended."""
        states, before = self.states, len(self.open)
        unmade = states.unmade()
        for run in list(self.open.values()):
            failure = next(filter(None, map(states.failed.get, run.steps)), None)
            if not failure and run.main_step in states.progress:
                self._show(run)
            if failure:
                self._fail(run, failure)
            elif run.steps[-1] not in unmade:
                self._finish(run)
        return len(self.open) < before

    def _show(self, run: Run) -> None:
        curve, progress = self.curve(run), self.states.progress.get(run.main_step)
        # A step that logs may yet add to its last point, and W&B takes each point once.
        may_grow = run.id in self.open and progress and progress["total"] is None
        self.tracker.show(run, self._names[run.id], curve[:-1] if may_grow else curve)

    def _fail(self, run: Run, failure: Failure) -> None:
        del self.open[run.id]
        self.failures[run.id] = failure
        self._show(run)
        self.tracker.failed(run.id, failure["reason"])
        say(f"{self._names[run.id]}: failed: {failure['reason']} (see {failure['log']})")

    def _finish(self, run: Run) -> None:
        del self.open[run.id]
        stored = None if run.id in self.borrowed else self.planner.Stored(self.store, run.id)
        result = self.results[run.id] = stored.result() if stored else self.borrowed[run.id]
        self._show(run)
        self.tracker.done(run.id, result, partial(self.planner.samples, run) if stored else list)
        if run.steps[-1] in self.states.made:
            say(f"{self._names[run.id]}: done")
