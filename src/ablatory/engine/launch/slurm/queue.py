"""A store's jobs as Slurm lists them. A job's name says which step it makes."""

import getpass
import os
import shutil
import subprocess
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ablatory.engine.store import Store
from ablatory.errors import RunError
from ablatory.files import digest

OF_SLURM = ("SLURM_", "SLURMD_", "SRUN_", "SBATCH_", "SQUEUE_", "SINFO_", "SCANCEL_", "SUBMITIT_")
OF_A_JOB = (
    *("PMI_", "PMIX_", "TMPDIR", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"),
    *("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"),
)
OF_THE_SITE = {
    "SLURM_CONF": None,
    "SLURM_CONF_SERVER": None,
    "SLURM_JWT": None,
    "SLURM_ACCOUNT": "account",
    "SBATCH_ACCOUNT": "account",
    "SBATCH_PARTITION": "partition",
    "SBATCH_QOS": "qos",
    "SBATCH_RESERVATION": "reservation",
    "SBATCH_CONSTRAINT": "constraint",
    "SBATCH_WCKEY": "wckey",
}
"""Each is kept, unless the launcher's settings have that option of sbatch."""
ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
}
FORMAT = "--format=%i %T %j"


def without_callers_job(options: Collection[str] = ()) -> dict[str, str]:
    """Return the environment for a command of Slurm's that is given those options."""
    dropped = (*OF_SLURM, *(OF_A_JOB if "SLURM_JOB_ID" in os.environ else ()))
    kept = {name for name, option in OF_THE_SITE.items() if option not in options}
    return {k: x for k, x in os.environ.items() if k in kept or not k.startswith(dropped)}


@contextmanager
def leaving_callers_job(options: Collection[str]) -> Iterator[None]:
    """Give this process that environment for a while, since submitit takes no other."""
    kept = without_callers_job(options)
    removed = {name: os.environ.pop(name) for name in list(os.environ) if name not in kept}
    try:
        yield
    finally:
        os.environ.update(removed)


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
    """Return this user's jobs for the store, with those that ended in the last minutes."""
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
