"""Handing a function to sbatch."""

import shlex
import sys
import time
from collections.abc import Callable
from typing import TypeVar

from ablatory.config.schema import Launcher, SbatchOptions
from ablatory.engine.launch.slurm import queue
from ablatory.engine.launch.slurm.environment import leaving_callers_job
from ablatory.engine.store import Store
from ablatory.errors import RunError
from ablatory.machine.cpu import thread_settings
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


def patiently(attempt: Callable[[], str], pause: float) -> str:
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
