"""Submits steps, or attaches to the jobs that make them already, and follows them to their end."""

import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property

from ablatory.config.schema import Launcher, SbatchOptions
from ablatory.engine.launch.slurm import queue
from ablatory.engine.launch.slurm.requests import (
    check_cluster,
    check_locks,
    check_request,
    options_for,
)
from ablatory.engine.launch.slurm.submitting import run_rank, submit, threads_in, with_retries
from ablatory.engine.launch.workers import Ending
from ablatory.engine.step import Step
from ablatory.engine.store import Store, read_if_whole
from ablatory.engine.worker import Task
from ablatory.errors import RunError, unknown
from ablatory.notices import counted, say, warn

RESUBMITTED = ("PREEMPTED", "NODE_FAIL", "BOOT_FAIL")
"""Slurm requeues most such jobs itself. They end only where it is set up not to."""
SECONDS_FOR_FILES = 90
"""NFS may hide another host's new files for a minute."""
CAUSES = {
    "TIMEOUT": "reached its time limit; raise launcher.sbatch.time",
    "OUT_OF_MEMORY": "ran out of memory; raise launcher.sbatch.mem",
    "CANCELLED": "was cancelled; the same command resumes it",
}


@dataclass
class Job:
    id: str
    step: Step
    task: Task
    state: str = "PENDING"
    ended_at: float | None = None


class SlurmWorkers:
    def __init__(self, launcher: Launcher, store: Store, names: Sequence[str] | None) -> None:
        self.launcher, self.store = launcher, store
        self.capacity = launcher.workers or sys.maxsize
        self._jobs: dict[str, Job] = {}
        self._endings: list[Ending] = []
        self._hardware: set[str] = set()
        self._accepted: list[SbatchOptions] = []
        self._polled = time.monotonic()
        check_cluster(launcher)
        for name in launcher.steps.keys() - set(names or launcher.steps):
            raise unknown("step in launcher.steps", name, names or ())
        check_locks(store.home)

    def admit(self, steps: Sequence[Step], more: int = 0) -> None:
        for step in steps:
            if (options := options_for(self.launcher, step)) not in self._accepted:
                check_request(options, step.name)
                self._accepted.append(options)

    def expect(self, steps: Sequence[Step]) -> None:
        pass

    def precedence(self, step: Step) -> int:
        """Jobs that an earlier command left count against the cap first."""
        return step.id not in self._found

    def has_room(self, step: Step) -> bool:
        return len(self._jobs) < self.capacity

    def is_queued(self, step: Step) -> bool:
        return self._jobs[step.id].state == "PENDING"

    def start(self, step: Step, task: Task) -> None:
        def attempt() -> str:
            # A stop in between would leave a job in the queue uncounted, or without its task.
            with self.store.lock("submitting"), _signals_deferred():
                job = Job(self._attach(step) or self._submit(step, task), step, task)
                self._jobs[step.id] = job
            return job.id

        with_retries(attempt, self.launcher.poll_seconds)

    def stop(self, step: Step) -> None:
        with suppress(RunError):  # it has just ended
            queue.call("scancel", self._jobs[step.id].id)

    def wait(self, seconds: float) -> Ending | None:
        """Files tell of a success at once. All else needs the queue, which is asked seldom."""
        if not self._endings:
            time.sleep(seconds)
            made = [step_id for step_id, job in self._jobs.items() if job.task.is_made(self.store)]
            self._endings = [Ending(step_id, "") for step_id in made]
            for step_id in made:
                self._tell_device(self._jobs[step_id].step)
            if not made and time.monotonic() - self._polled > self.launcher.poll_seconds:
                self._poll()
        if not self._endings:
            return None
        del self._jobs[self._endings[0].step_id]
        return self._endings.pop(0)

    def close(self) -> None:
        if self._jobs:
            say(
                f"Slurm goes on with {counted(len(self._jobs), 'job')}: the same command attaches "
                "to them, and `ablatory runs cancel all` stops them"
            )

    @cached_property
    def _found(self) -> dict[str, queue.Queued]:
        with suppress(RunError):
            return queue.under_way(self.store)
        return {}

    def _attach(self, step: Step) -> str | None:
        if (job := queue.under_way(self.store).get(step.id)) is None:
            return None
        if not (queue.job_folder(self.store, step.id) / f"{job.id}_submitted.pkl").exists():
            queue.call("scancel", job.id)  # its coordinator died before handing it the task
            return None
        return job.id

    def _submit(self, step: Step, task: Task) -> str:
        options = options_for(self.launcher, step)
        hidden = None if step.may_use_gpu else list[str]()
        task = replace(task, threads=threads_in(options), visible_gpus=hidden)
        return submit(run_rank, task, step.id, options, self.launcher, self.store)

    def _tell_device(self, step: Step) -> None:
        """Say what a job has chosen, once for each kind of device."""
        record = self.store.record(step.id)
        context = record["context"] if record else read_if_whole(self.store.work(step.id).context)
        if step.resources and context:
            if context["hardware"] not in self._hardware:
                self._hardware.add(context["hardware"])
                say(f"computing on {context['hardware']}")
            if "warning" in context:
                warn(context["warning"])

    def _poll(self) -> None:
        self._polled = time.monotonic()
        try:
            states = {job.id: job.state for job in queue.listed(self.store)}
        except RunError as error:  # a busy controller stops no job
            say(f"{error}; trying again")
            return
        for job in list(self._jobs.values()):
            state = job.state = states.get(job.id, "COMPLETED")
            if state in RESUBMITTED and job.ended_at is not None:
                self.start(job.step, job.task)
            elif state not in queue.ENDED:
                job.ended_at = None
                if self.store.progress(job.step.id):
                    self._tell_device(job.step)
            elif job.ended_at is None:  # a requeued job passes through these states
                job.ended_at = self._polled
            elif ending := self._ending(job, state, self._polled - job.ended_at):
                self._endings.append(ending)

    def _ending(self, job: Job, state: str, seconds: float) -> Ending | None:
        work = self.store.work(job.step.id)
        told = work.failure.exists()
        if state == "COMPLETED" and not told and seconds < SECONDS_FOR_FILES:
            return None
        cause = f"Slurm job {job.id} " + CAUSES.get(state, "died")
        log = queue.job_folder(self.store, job.step.id) / f"{job.id}_0_log.out"
        if state == "OUT_OF_MEMORY":
            work.failure.unlink(missing_ok=True)  # what a rank said as it went is not the cause
        elif state == "CANCELLED":
            return Ending(job.step.id, cause, "killed", log)
        elif state == "TIMEOUT" or not (told or work.log.exists()):  # as after a bad `setup` line
            return Ending(job.step.id, cause, "blocked", log)
        elif not told:
            return Ending(job.step.id, cause, "killed", log)
        return Ending(job.step.id, cause, log=log)


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Hold SIGINT or SIGTERM back until the block ends. A second one acts at once."""
    is_main = threading.current_thread() is threading.main_thread()  # no other gets signals
    held: list[int] = []

    def release() -> None:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        if held:
            signal.raise_signal(held.pop())

    def hold(number: int, _: object) -> None:
        if held:
            release()
        else:
            held.append(number)

    stops = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {stop: signal.getsignal(stop) for stop in stops}
    try:
        for stop in stops:
            signal.signal(stop, hold)
        yield
    finally:
        release()
