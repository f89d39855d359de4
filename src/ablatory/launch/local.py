"""Keeps this machine's workers busy until every pending step is made or cannot be."""

import signal
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.launch.pool import Pool
from ablatory.launch.resources import Resources
from ablatory.pipeline.agenda import Agenda
from ablatory.pipeline.planner import Step
from ablatory.pipeline.steps import KINDS, TRAININGS
from ablatory.pipeline.store import Store
from ablatory.pipeline.worker import Task, record_failure

TICK_SECONDS = 0.25


@dataclass
class Board:
    """Where each pending step stands."""

    waiting: list[Step]
    running: dict[Step, int] = field(default_factory=dict)  # to its worker's slot
    progress: dict[Step, Json] = field(default_factory=dict)
    made: list[Step] = field(default_factory=list)
    made_elsewhere: list[Step] = field(default_factory=list)
    failed: dict[Step, Json] = field(default_factory=dict)

    def ready(self) -> list[Step]:
        unmade = {*self.waiting, *self.running}
        return [step for step in self.waiting if unmade.isdisjoint(step.inputs)]

    def fail(self, step: Step, failure: Json) -> None:
        self.failed[step] = failure
        lost = {step}
        for later in self.waiting:
            if not lost.isdisjoint(later.inputs):
                lost.add(later)
        self.waiting = [each for each in self.waiting if each not in lost]


@dataclass(frozen=True)
class LocalLauncher:
    store: Store
    agenda: Agenda
    resources: Resources
    import_roots: Sequence[str]
    fresh: bool
    stamp: str = field(default_factory=lambda: uuid.uuid4().hex)

    def run(self, board: Board, watch: Callable[[], None]) -> None:
        """Work through the board, and call `watch` whenever it may have changed."""
        if not board.waiting:
            return
        with self._occupying_store(), closing(Pool()) as pool:
            self._fill(board, pool)
            if any(KINDS[step.kind].USES_TORCH for step in board.waiting):
                pool.preload()  # while the corpus is being prepared
            while board.running:
                watch()
                if ended := pool.wait(TICK_SECONDS):
                    self._settle(board, *ended)
                    self._fill(board, pool)
                for step in board.running:
                    if progress := self.store.progress(step.id):
                        board.progress[step] = progress
            watch()

    @contextmanager
    def _occupying_store(self) -> Iterator[None]:
        """Keeps `runs prune` from taking queued runs for abandoned ones."""
        with (lock := self.store.lock(f"launch-{self.stamp}")):
            try:
                yield
            finally:
                Path(lock.lock_file).unlink(missing_ok=True)

    def _fill(self, board: Board, pool: Pool) -> None:
        # Every corpus is prepared before anything trains, since that may still find bad input.
        preparing = any(step.kind == "prepare" for step in (*board.waiting, *board.running))
        ready = [step for step in board.ready() if step.kind == "prepare" or not preparing]
        # Finish runs before starting others, and leave for last what another process is making.
        ready.sort(key=lambda step: (self.store.is_locked(step.id), step.kind in TRAININGS))
        free = sorted(set(range(self.resources.workers)) - set(board.running.values()))
        for slot, step in zip(free, ready, strict=False):
            board.waiting.remove(step)
            board.running[step] = slot
            self.store.work(step.id).failure.unlink(missing_ok=True)
            pool.start(self._task(step, slot))

    def _settle(self, board: Board, step_id: str, status: int) -> None:
        step = next(each for each in board.running if each.id == step_id)
        del board.running[step]
        if status == 0 and (record := self.store.record(step_id)):
            (board.made if record["stamp"] == self.stamp else board.made_elsewhere).append(step)
            return
        if self.store.failure(step_id) is None:
            record_failure(self.store.work(step_id), _cause_of_death(status))
        failure = self.store.failure(step_id) or {}
        if failure["bad_input"] and step.kind == "prepare":
            raise InputError(failure["reason"])
        board.fail(step, failure)

    def _task(self, step: Step, slot: int) -> Task:
        folders = {role: self.store.folder(each.id) for role, each in step.roles.items()}
        inputs = {role: str(folder) for role, folder in (folders | step.outside).items()}
        return Task(
            home=str(self.store.home),
            kind=step.kind,
            id=step.id,
            settings=step.settings,
            config=step.config.tree(),
            inputs=inputs,
            code=step.code,
            import_roots=list(self.import_roots),
            stamp=self.stamp,
            replaces=self.agenda.replaces.get(step.id),
            fresh=self.fresh,
            threads=self.resources.threads,
            slot=slot,
        )


def _cause_of_death(status: int) -> str:
    if status == -signal.SIGKILL:
        return "the worker was killed, perhaps for lack of memory"
    if status in (-signal.SIGTERM, 128 + signal.SIGTERM):
        return "the worker was stopped by a signal; the same command resumes it"
    return f"the worker ended with status {status}"
