"""This machine's cores and GPUs as workers."""

import math
import signal
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ablatory.config.schema import Launcher
from ablatory.engine.launch.pool import Pool
from ablatory.engine.launch.workers import Ending
from ablatory.engine.step import Resources, Step
from ablatory.engine.store import Store
from ablatory.engine.worker import Task
from ablatory.errors import InputError
from ablatory.machine.cpu import cores
from ablatory.machine.gpus import UNUSABLE, Gpu, Gpus, describe, find_gpus
from ablatory.notices import say, warn

MOST_THREADS = 8


@dataclass(frozen=True)
class Allotment:
    workers: int
    threads: int
    """The threads of each rank."""
    gpus: list[Gpu]
    per_gpu: int
    """How many steps may share a GPU."""

    def describe(self, on_gpus: bool) -> str:
        if on_gpus:
            return f"computing on {describe(self.gpus)}"
        return f"computing on the CPU, with {self.threads} of its {cores()} cores for each process"


def allot(launcher: Launcher, steps: Sequence[Step], more: int = 0) -> Allotment:
    """Share the machine between those steps, and `more` trainings that are still to come."""
    gpus = find_gpus() if any(step.may_use_gpu for step in steps) else Gpus()
    for step in steps:
        if step.resources:
            check_devices(step.resources, gpus if step.may_use_gpu else Gpus())
    for problem in gpus.problems:
        warn(f"{problem}.")

    devices = len(gpus.usable)
    heavy = [x for x in steps if x.trains] or [x for x in steps if x.resources]
    ranks = [step.ranks for step in heavy] or [1]
    widest = max(more, 1, *Counter(step.name for step in heavy).values())
    on_gpus = devices // min(ranks)
    at_once = min(launcher.workers or on_gpus or max(1, cores() // max(ranks)), widest)
    threads = launcher.threads or max(1, min(MOST_THREADS, cores() // (at_once * max(ranks))))
    workers = launcher.workers or on_gpus or max(1, cores() // (threads * max(ranks)))
    per_gpu = math.ceil(workers * min(ranks) / devices) if devices else 0
    return Allotment(workers, threads, gpus.usable, per_gpu)


def check_devices(wanted: Resources, gpus: Gpus) -> None:
    visible_gpus, key = len(gpus.usable), wanted.chosen_by
    if wanted.nodes > 1:
        raise InputError(f"trainer.num_nodes={wanted.nodes} needs launcher=slurm")
    if not visible_gpus and wanted.accelerator == "gpu":
        why = "; ".join(gpus.problems) or f"{gpus.torch}, finds no GPU on this machine"
        raise InputError(f"{key}=gpu, but {why}; or use {key}=cpu")
    if wanted.devices > 1 and any(gpu.is_slice for gpu in gpus.usable):
        raise InputError("MIG slices cannot share one run; set trainer.devices=1")
    if not visible_gpus and wanted.without_gpu:
        raise InputError(wanted.without_gpu)
    if wanted.devices > (visible_gpus or cores()):
        found = f"{visible_gpus} GPUs" if visible_gpus else f"no GPU and {cores()} cores"
        raise InputError(
            f"trainer.devices={wanted.devices}, but this command can use {found}; "
            "ask for fewer, or use launcher=slurm"
        )


class LocalWorkers:
    def __init__(self, launcher: Launcher, store: Store) -> None:
        self.launcher, self.store = launcher, store
        self.admit([])
        self._held: dict[str, list[int]] = {}  # each running step's GPUs
        self._pool: Pool | None = None
        self._preloaded = False
        self._said: set[str] = set()

    def admit(self, steps: Sequence[Step], more: int = 0) -> None:
        self.resources = allot(self.launcher, steps, more)
        self.capacity = self.resources.workers
        self._retired: set[int] = set()
        self._most_wanted = max(map(self._gpus_wanted, steps), default=1)

    def expect(self, steps: Sequence[Step]) -> None:
        if not self._preloaded and (modules := [x for step in steps for x in step.preloads]):
            self._preloaded = True
            self._open().preload(list(dict.fromkeys(modules)))  # while the first steps run

    def precedence(self, step: Step) -> int:
        """What another process is making is left for last."""
        return self.store.is_locked(step.id)

    def has_room(self, step: Step) -> bool:
        """A step that needs no GPU keeps none idle, so the two sorts are counted apart."""
        wanted = self._gpus_wanted(step)
        alike = sum(bool(held) == bool(wanted) for held in self._held.values())
        return alike < self.capacity and len(self._free_gpus()) >= wanted

    def is_queued(self, step: Step) -> bool:
        return False

    def start(self, step: Step, task: Task) -> None:
        gpus = self._held[step.id] = sorted(self._free_gpus()[: self._gpus_wanted(step)])
        if step.resources and (line := self.resources.describe(bool(gpus))) not in self._said:
            self._said.add(line)
            say(line)
        ids, threads = [self.resources.gpus[gpu].id for gpu in gpus], self.resources.threads
        attempt = uuid.uuid4().hex
        self._open().start(replace(task, threads=threads, visible_gpus=ids, attempt=attempt))

    def stop(self, step: Step) -> None:
        self._open().stop(step.id)

    def wait(self, seconds: float) -> Ending | None:
        if not (ended := self._open().wait(seconds)):
            return None
        step_id, status = ended
        if (gpus := self._held.pop(step_id)) and status:
            self._retire_if_unusable(gpus, step_id)
        if status == -signal.SIGKILL:
            return Ending(step_id, "the worker was killed, perhaps for lack of memory", "killed")
        if status in (-signal.SIGTERM, 128 + signal.SIGTERM):
            cause = "the worker was stopped by a signal; the same command resumes it"
            return Ending(step_id, cause, "killed")
        return Ending(step_id, f"the worker ended with status {status}")

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool, self._preloaded = None, False

    def _open(self) -> Pool:
        self._pool = self._pool or Pool()
        return self._pool

    def _retire_if_unusable(self, gpus: list[int], step_id: str) -> None:
        """A card that someone has filled is always free first, and would fail every later step."""
        failure, retired = self.store.failure(step_id), self._retired | set(gpus)
        enough_left = len(self.resources.gpus) - len(retired) >= self._most_wanted
        if failure and failure["reason"].startswith(UNUSABLE) and enough_left:
            self._retired = retired
            ids = ", ".join(self.resources.gpus[gpu].id for gpu in gpus)
            news = f"going on without GPU {ids}, since {failure['reason']}"
            self.store.work(step_id).record_failure(news, "restarting")

    def _gpus_wanted(self, step: Step) -> int:
        return step.ranks if self.resources.gpus and step.may_use_gpu else 0

    def _free_gpus(self) -> list[int]:
        """Return the GPUs with room, the least used first."""
        load = Counter(gpu for held in self._held.values() for gpu in held)
        numbers = sorted(set(range(len(self.resources.gpus))) - self._retired)
        free = [gpu for gpu in numbers if load[gpu] < self.resources.per_gpu]
        return sorted(free, key=load.__getitem__)
