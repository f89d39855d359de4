"""What each rank of a job runs."""

import os
import signal
from dataclasses import replace
from pathlib import Path
from threading import Event

from ablatory.engine.launch.slurm.mounts import check_locks
from ablatory.engine.launch.slurm.queue import call
from ablatory.engine.store import Store
from ablatory.engine.worker import Task, perform, preload
from ablatory.errors import InputError
from ablatory.machine.gpus import show_only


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
