"""Keeps the workers busy until every pending step is made or cannot be."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext

from ablatory.config import schema
from ablatory.config.environment import for_shell
from ablatory.config.schema import Config
from ablatory.engine.claims import Claim
from ablatory.engine.launch.local import LocalWorkers
from ablatory.engine.launch.slurm.jobs import SlurmWorkers
from ablatory.engine.launch.workers import Ending, StepStates, Workers
from ablatory.engine.plan import ExecutionPlan
from ablatory.engine.planner import Planner
from ablatory.engine.step import Step
from ablatory.engine.worker import Task
from ablatory.errors import InputError, RunError
from ablatory.files import lack_of_room
from ablatory.notices import say

TICK_SECONDS = 0.25


def open_workers(config: Config, planner: Planner) -> Workers:
    """Return the workers that the config's launcher names."""
    if config.launcher.kind == "slurm":
        return SlurmWorkers(for_jobs(config), planner.store, planner.step_names)
    return LocalWorkers(config.launcher, planner.store)


def for_jobs(config: Config) -> schema.Launcher:
    """Return the launcher's settings, with the variables of `setup` left to the job's shell."""
    setup = list(map(for_shell, config.written()["launcher"].get("setup", [])))
    return config.launcher.model_copy(update={"setup": setup})


class Launcher:
    def __init__(self, planner: Planner, workers: Workers, fresh: bool, strict: bool) -> None:
        """With `strict`, bad input that a step finds ends the command."""
        self.strict = strict
        self.planner, self.store, self.workers, self.fresh = planner, planner.store, workers, fresh
        self.states = StepStates()
        self.last_steps: set[Step] = set()
        self.stamp = uuid.uuid4().hex
        self._claim = Claim(self.store, self.stamp)
        self._replaces: dict[str, str] = {}
        self._tasks: dict[Step, Task] = {}
        self._withdrawn: set[Step] = set()

    def add(self, plan: ExecutionPlan) -> None:
        """Queue a plan's pending steps. One that failed is tried again only if it was killed."""
        states, known = self.states, self.states.unmade()
        steps = [*plan.pending, *plan.reused]
        outside = [folder.name for step in steps for folder in step.outside.values()]
        self._claim.add([*(step.id for step in steps), *outside])
        self._replaces |= plan.replaces
        states.waiting += [step for step in plan.pending if step not in known]
        for step in plan.pending:
            if (failure := states.failed.pop(step, None)) and failure["status"] != "killed":
                states.fail(step, failure)

    def withdraw(self, steps: Iterable[Step]) -> None:
        """Stop or unqueue the steps. Those that have started resume if they are added again."""
        unwanted = set(steps)
        self.states.waiting = [step for step in self.states.waiting if step not in unwanted]
        for step in unwanted.intersection(self.states.running) - self._withdrawn:
            self._withdrawn.add(step)
            self.workers.stop(step)

    @contextmanager
    def opened(self) -> Iterator[None]:
        """The claim keeps `runs prune` from taking queued runs for abandoned ones."""
        claim = nullcontext() if self.store.is_read_only else self._claim.held()
        try:
            with claim, closing(self.workers):
                yield
        except OSError as error:
            if reason := lack_of_room(error):
                raise RunError(reason) from None
            raise

    def listen(self) -> None:
        """Wait a moment for news."""
        states = self.states
        if states.running and (ending := self.workers.wait(TICK_SECONDS)):
            self._settle(ending)
        states.queued = set(filter(self.workers.is_queued, states.running))
        for step in states.running:
            if progress := self.store.progress(step.id):
                states.progress[step] = progress

    def fill(self) -> None:
        """Start what can start."""
        states = self.states
        # Nothing trains while a step may still find bad input.
        preparing = any(step.checks_input for step in (*states.waiting, *states.running))
        ready = [
            step
            for step in states.ready()
            if (step.checks_input or not preparing) and self.workers.has_room(step)
        ]
        # Finish runs before starting others.
        ready.sort(key=lambda step: (self.workers.precedence(step), step.trains))
        if ready and self.store.is_read_only:
            raise InputError(
                f"the store {self.store.home} is read-only, and {ready[0].id} is still to be "
                "made; set ABLATORY_HOME to a copy that you can write to"
            )
        for step in ready:
            if self.workers.has_room(step):
                states.waiting.remove(step)
                states.running.append(step)
                self.store.work(step.id).failure.unlink(missing_ok=True)
                self._tasks[step] = self._task(step)
                self.workers.start(step, self._tasks[step])
        self.workers.expect(states.waiting)

    def _settle(self, ending: Ending) -> None:
        states = self.states
        step = next(each for each in states.running if each.id == ending.step_id)
        states.running.remove(step)
        work, withdrawn = self.store.work(step.id), step in self._withdrawn
        self._withdrawn.discard(step)
        if self._tasks.pop(step).is_made(self.store):
            ours = (made := self.store.record(step.id)) and made["stamp"] == self.stamp
            (states.made if ours else states.made_elsewhere).add(step)
        elif withdrawn and any(step in later.inputs for later in states.waiting):
            states.waiting.insert(0, step)
        elif withdrawn:
            work.record_failure("pruned by a sweep; asking for the run resumes it", "pruned")
        else:
            failure = self.store.failure(step.id)
            if failure and failure["status"] == "restarting":
                say(failure["reason"])
                states.waiting.insert(0, step)
                return
            if failure is None or (ending.status != "failed" and failure["status"] != "cancelled"):
                failure = work.record_failure(ending.cause, ending.status, log=ending.log)
            if failure["bad_input"] and step.checks_input and self.strict:
                raise InputError(failure["reason"])
            states.fail(step, failure)

    def _task(self, step: Step) -> Task:
        folders = {role: self.store.folder(each.id) for role, each in step.roles.items()}
        own_code = self.planner.own_code.keep(self.store)
        return Task(
            home=str(self.store.home),
            target=step.target(),
            preloads=step.preloads,
            accelerator=step.resources.accelerator if step.resources else "cpu",
            id=step.id,
            settings=step.settings,
            config=step.config.written(),
            inputs={role: str(folder) for role, folder in {**folders, **step.outside}.items()},
            code=step.code,
            own_code=str(own_code) if own_code else None,
            import_roots=self.planner.composer.import_roots,
            stamp=self.stamp,
            replaces=self._replaces.get(step.id),
            fresh=self.fresh,
            is_last=step in self.last_steps,
            ranks=step.ranks,
        )
