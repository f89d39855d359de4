"""What each step asks of Slurm, and whether the cluster can give it."""

import os
import re
import shutil
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec

from ablatory.config.schema import Launcher, SbatchOptions, Trainer
from ablatory.errors import InputError, RunError, unknown
from ablatory.launch.slurm.queue import call
from ablatory.pipeline.planner import Step
from ablatory.pipeline.steps import KINDS

TIMING = "speed"
OURS = {"job_name", "output", "error", "array", "signal", "wrap", "wait", "no_requeue"}
BY_TRAINER = {"nodes", "ntasks", "ntasks_per_node", "ntasks_per_gpu"}
FOR_GPUS = re.compile(r"gres.*|gpus.*|gpu_.*|.*_per_gpu")


def check_cluster(launcher: Launcher) -> None:
    for program in ("sbatch", "srun", "squeue"):
        if not shutil.which(program):
            raise InputError(
                f"launcher=slurm needs `{program}`, which is not on the PATH; run the command on "
                "the cluster's login node, or use launcher=local"
            )
    if find_spec("submitit") is None:
        raise InputError('launcher=slurm needs submitit: pip install ".[slurm]"')
    for kind in launcher.steps.keys() - {*KINDS, TIMING}:
        raise unknown("step in launcher.steps", kind, [*KINDS, TIMING])
    for options in map(_spelt_alike, [launcher.sbatch, *launcher.steps.values()]):
        for key, value in options.items():
            if key in BY_TRAINER:
                raise InputError(f"sbatch's {key} follows trainer.devices and trainer.num_nodes")
            if key in ("clusters", "cluster", "M"):
                raise InputError("another cluster's jobs cannot be followed; log in to that one")
            if key in OURS:
                raise InputError(f"sbatch's {key} is set by the launcher; leave it out")
            if not re.fullmatch(r"\w+", key) or "\n" in str(value):
                raise InputError(f"{key!r}={value!r} is not an option of sbatch")


def options_for(launcher: Launcher, step: Step) -> SbatchOptions:
    accelerator = step.config.trainer.accelerator if step.may_use_gpu else "cpu"
    per_node = min(step.ranks, step.config.trainer.devices)
    return _options(launcher, [step.kind], accelerator, step.ranks // per_node, per_node)


def options_for_training(launcher: Launcher, trainer: Trainer) -> SbatchOptions:
    return _options(launcher, ["train"], trainer.accelerator, trainer.num_nodes, trainer.devices)


def options_for_timing(launcher: Launcher, trainers: Sequence[Trainer]) -> SbatchOptions:
    """Return those of one rank on the nodes that decode."""
    accelerator = min((x.accelerator for x in trainers), key=["gpu", "auto", "cpu"].index)
    return _options(launcher, ["decode", TIMING], accelerator, nodes=1, per_node=1)


def _options(
    launcher: Launcher, kinds: Sequence[str], accelerator: str, nodes: int, per_node: int
) -> SbatchOptions:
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
