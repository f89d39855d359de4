"""What each step asks of Slurm, and whether the cluster can give it."""

import os
import re
import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ablatory.config.schema import Launcher, SbatchOptions
from ablatory.engine.launch.slurm.queue import call
from ablatory.engine.step import Resources, Step
from ablatory.errors import InputError, RunError, require

OURS = {"job_name", "output", "error", "array", "signal", "wrap", "wait", "no_requeue"}
BY_RUN = {"nodes", "ntasks", "ntasks_per_node", "ntasks_per_gpu"}
FOR_GPUS = re.compile(r"gres.*|gpus.*|gpu_.*|.*_per_gpu")
MOUNTS = Path("/proc/self/mounts")
HOST_ONLY = {"nolock", "local_lock=all", "local_lock=flock", "localflock", "noflock"}


def check_cluster(launcher: Launcher) -> None:
    for program in ("sbatch", "srun", "squeue"):
        if not shutil.which(program):
            raise InputError(
                f"launcher=slurm needs `{program}`, which is not on the PATH; run the command on "
                "the cluster's login node, or use launcher=local"
            )
    require("submitit", "launcher=slurm", extra="slurm")
    for options in map(_spelt_alike, [launcher.sbatch, *launcher.steps.values()]):
        for key, value in options.items():
            if key in BY_RUN:
                raise InputError(
                    f"sbatch's {key} follows the run's own count of devices and of nodes, such as "
                    "trainer.num_nodes; leave it out"
                )
            if key in ("clusters", "cluster", "M"):
                raise InputError("another cluster's jobs cannot be followed; log in to that one")
            if key in OURS:
                raise InputError(f"sbatch's {key} is set by the launcher; leave it out")
            if not re.fullmatch(r"\w+", key) or "\n" in str(value):
                raise InputError(f"{key!r}={value!r} is not an option of sbatch")


def options_for(launcher: Launcher, step: Step) -> SbatchOptions:
    return sbatch_options(launcher, [step.name], step.resources or Resources())


def sbatch_options(launcher: Launcher, kinds: Sequence[str], wanted: Resources) -> SbatchOptions:
    """Return the options of a job with those resources, which is each of those kinds of step."""
    accelerator, per_node, nodes = wanted.accelerator, wanted.devices, wanted.nodes
    general = _spelt_alike(launcher.sbatch)
    if accelerator == "cpu":
        general = {key: value for key, value in general.items() if not FOR_GPUS.fullmatch(key)}
    options = {"cpus_per_task": launcher.threads or 1} | general
    for kind in kinds:
        options |= _spelt_alike(launcher.steps.get(kind, {}))
    options = {key: x for key, x in options.items() if x is not None and x is not False}
    counted = any(key == "gres" or key.startswith("gpus") for key in options)
    if accelerator != "cpu" and not counted:
        partition = options.get("partition") or os.environ.get("SBATCH_PARTITION", "")
        if accelerator == "gpu" or _has_gpus(str(partition)):
            options["gres"] = f"gpu:{per_node}"
    return {**options, "nodes": nodes, "ntasks_per_node": per_node}


def check_request(options: SbatchOptions, kind: str) -> None:
    flags = [
        f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}")
        for key, value in options.items()
    ]
    try:
        call("sbatch", "--test-only", *flags, "--wrap=true", options=options)
    except RunError as error:
        raise InputError(
            f"the cluster cannot run `{kind}` with {' '.join(flags)}: {error}"
        ) from None


def _spelt_alike(options: SbatchOptions) -> SbatchOptions:
    return {key.replace("-", "_"): value for key, value in options.items()}


def partitions() -> dict[str, bool]:
    """Say of each partition whether it has GPUs. The default one's name ends with a star."""
    try:
        listed = call("sinfo", "--all", "--noheader", "--format=%P %G")
    except RunError as error:
        raise InputError(f"the cluster does not answer ({error}); try `scontrol ping`") from None
    rows = [line.split() for line in listed.splitlines()]
    with_gpus = {name for name, resources in rows if "gpu" in resources}
    return {name: name in with_gpus for name, _ in rows}


@cache
def _has_gpus(names: str) -> bool:
    """Ask about those partitions, or else the default one."""
    return any(
        has_gpus
        for name, has_gpus in partitions().items()
        if (name.rstrip("*") in names.split(",") if names else name.endswith("*"))
    )


def check_locks(folder: Path) -> None:
    mounts = [line.split() for line in MOUNTS.read_text().splitlines()] if MOUNTS.exists() else []
    options = {_unescaped(point): set(listed.split(",")) for _, point, _, listed, *_ in mounts}
    point = next((at for at in (folder, *folder.parents) if str(at) in options), None)
    if point and (found := options[str(point)] & HOST_ONLY):
        raise InputError(
            f"{point} is mounted with {min(found)}, so the store's locks would not hold across "
            "hosts; set ABLATORY_HOME to a shared folder that has locking"
        )


def _unescaped(point: str) -> str:
    return re.sub(r"\\(\d{3})", lambda code: chr(int(code[1], 8)), point)
