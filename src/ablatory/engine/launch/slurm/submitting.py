"""Handing a function to sbatch, and what each rank of a step's job runs."""

import os
import shlex
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TypeVar

from ablatory.config.schema import Launcher, SbatchOptions
from ablatory.engine.launch.slurm import queue
from ablatory.engine.launch.slurm.queue import call, leaving_callers_job
from ablatory.engine.launch.slurm.requests import check_locks
from ablatory.engine.store import Store
from ablatory.engine.worker import Task, perform, preload
from ablatory.errors import InputError, RunError
from ablatory.machine.cpu import thread_settings
from ablatory.machine.gpus import show_only
from ablatory.notices import say

Argument = TypeVar("Argument")
SECONDS_OF_PATIENCE = 600


def threads_in(options: SbatchOptions) -> int:
    return int(options["cpus_per_task"] or 1)


def submit(
    function: Callable[[Argument], None],
    argument: Argument,
    name: str,
    options: SbatchOptions,
    launcher: Launcher,
    store: Store,
) -> str:
    """Queue a job whose ranks each call the function, and return the job's id."""
    from submitit import SlurmExecutor
    from submitit.core.utils import FailedJobError

    # A rank picks its GPU among those of its node.
    unbound = ["--gpu-bind=none"] if "gpus_per_task" in options else []
    variables = {"OPENBLAS_NUM_THREADS": "1", **thread_settings()}
    python = f"{shlex.quote(sys.executable)} -P"
    executor = SlurmExecutor(queue.job_folder(store, name), python=python)
    executor.update_parameters(
        job_name=queue.job_name(store, name),
        time=None,
        wckey=None,
        signal_delay_s=launcher.warning_seconds,
        stderr_to_stdout=True,
        setup=[*(f"export {key}={value}" for key, value in variables.items()), *launcher.setup],
        srun_args=["--kill-on-bad-exit=1", f"--cpus-per-task={threads_in(options)}", *unbound],
        additional_parameters={**options, "requeue": True},
    )
    try:
        with leaving_callers_job(options):
            return str(executor.submit(function, argument).job_id)
    except FailedJobError as error:
        raise RunError(f"sbatch refused {name}: {' '.join(str(error).split())}") from None


def with_retries(attempt: Callable[[], str], pause: float) -> str:
    """Return a job's id, trying again while the controller does not answer or takes no jobs."""
    deadline = time.monotonic() + SECONDS_OF_PATIENCE
    while True:
        try:
            return attempt()
        except RunError as error:
            if time.monotonic() > deadline:
                raise
            say(f"{error}; trying again")
            time.sleep(pause := min(2 * pause, 60))


def run_rank(task: Task) -> None:
    rank, job = int(os.environ["SLURM_PROCID"]), os.environ["SLURM_JOB_ID"]
    warned = Event()

    def time_is_short(*_: object) -> None:
        warned.set()
        if callable(signal.getsignal(signal.SIGTERM)):  # only training can save where it is
            signal.raise_signal(signal.SIGTERM)

    # submitit's own handlers would ignore SIGTERM, and requeue in mid-update.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGUSR2, time_is_short)
    attempt = f"{job}-{os.environ.get('SLURM_RESTART_COUNT', 0)}"
    if task.visible_gpus is not None:
        show_only(task.visible_gpus)
    try:
        check_locks(Path(task.home))
        preload(task.preloads)
        made = perform(replace(task, attempt=attempt), rank)
    except InputError as error:
        Store(task.home).work(task.id).record_failure(str(error), "blocked", bad_input=True)
        made = False
    except (KeyboardInterrupt, SystemExit):
        if rank:
            return  # srun would kill the leader for a rank that fails
        if warned.is_set():
            call("scontrol", "requeue", job)
        raise SystemExit(128 + signal.SIGTERM) from None
    if not made:
        raise SystemExit(1)
