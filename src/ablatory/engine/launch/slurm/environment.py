"""Which of the caller's variables reach Slurm's commands and our jobs.

Slurm reads its options from variables too, and those beat the lines of a job's script. A shell
inside a job has dozens, which describe that job and would be taken as requests for ours.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager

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
