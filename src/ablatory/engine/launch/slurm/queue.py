"""A store's jobs as Slurm lists them. A job's name says which step it makes."""

import getpass
import shutil
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ablatory.engine.launch.slurm.environment import without_callers_job
from ablatory.engine.store import Store
from ablatory.errors import RunError
from ablatory.files import digest

ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
}
FORMAT = "--format=%i %T %j"


@dataclass(frozen=True)
class Queued:
    id: str
    step_id: str
    state: str


def call(*words: str, options: Collection[str] = ()) -> str:
    """Return the output of one of Slurm's commands. `options` names those of sbatch in `words`."""
    environment = without_callers_job(options)
    done = subprocess.run(words, capture_output=True, text=True, check=False, env=environment)
    if done.returncode:
        reason = " ".join(done.stderr.replace(f"{words[0]}: error: ", "").split())
        raise RunError(f"{words[0]} failed: {reason}")
    return done.stdout


def job_name(store: Store, step_id: str) -> str:
    return f"{step_id}@{digest(str(store.home))[:8]}"


def job_folder(store: Store, step_id: str) -> Path:
    return store.home / "jobs" / step_id


def listed(store: Store) -> list[Queued]:
    """This user's, with those that ended in the last minutes."""
    # Without --all, a job in a hidden partition would pass for one that has ended.
    words = ["--all", "--noheader", "--states=all", f"--user={getpass.getuser()}"]
    rows = [line.split(maxsplit=2) for line in call("squeue", *words, FORMAT).splitlines()]
    suffix = job_name(store, "")
    return [
        Queued(job, name.removesuffix(suffix), state)
        for job, state, name in (row for row in rows if len(row) == 3)
        if name.endswith(suffix)
    ]


def under_way(store: Store) -> dict[str, Queued]:
    """The jobs that have not ended, by step. A store that never had one asks Slurm nothing."""
    if not (store.home / "jobs").exists() or not shutil.which("squeue"):
        return {}
    return {job.step_id: job for job in listed(store) if job.state not in ENDED}
