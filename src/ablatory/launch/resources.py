"""How many workers, with how many threads each, on how many GPUs."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ablatory.config.schema import Launcher, Trainer
from ablatory.errors import InputError
from ablatory.machine.cpu import cores
from ablatory.machine.gpus import Gpu, Gpus, describe, find_gpus
from ablatory.notices import warn
from ablatory.pipeline.planner import Step

MOST_THREADS = 8


@dataclass(frozen=True)
class Resources:
    workers: int
    threads: int
    """For each rank."""
    gpus: list[Gpu]
    per_gpu: int
    """How many steps may share one."""

    def describe(self, on_gpus: bool) -> str:
        if on_gpus:
            return f"computing on {describe(self.gpus)}"
        return f"computing on the CPU, with {self.threads} of its {cores()} cores for each process"


def allot(launcher: Launcher, steps: Sequence[Step], more: int = 0) -> Resources:
    """`more` trainings like these are still to be planned."""
    gpus = find_gpus() if any(step.may_use_gpu for step in steps) else Gpus()
    for step in steps:
        if step.computes:
            check_devices(step.config.trainer, gpus if step.may_use_gpu else Gpus())
    for problem in gpus.problems:
        warn(f"{problem}.")

    devices = len(gpus.usable)
    ranks = [step.ranks for step in steps if step.computes] or [1]
    counts = Counter(step.kind for step in steps)
    widest = max(more, counts["train"] or counts["finetune"] or counts["decode"] or 1)
    on_gpus = devices // min(ranks)
    at_once = min(launcher.workers or on_gpus or max(1, cores() // max(ranks)), widest)
    threads = launcher.threads or max(1, min(MOST_THREADS, cores() // (at_once * max(ranks))))
    workers = launcher.workers or on_gpus or max(1, cores() // (threads * max(ranks)))
    per_gpu = math.ceil(workers * min(ranks) / devices) if devices else 0
    return Resources(workers, threads, gpus.usable, per_gpu)


def check_devices(trainer: Trainer, gpus: Gpus) -> None:
    visible_gpus = len(gpus.usable)
    if not visible_gpus and trainer.accelerator == "gpu":
        why = "; ".join(gpus.problems) or f"{gpus.torch}, finds no GPU on this machine"
        raise InputError(f"trainer=gpu, but {why}; or use trainer=cpu")
    if trainer.devices > 1 and any(gpu.is_slice for gpu in gpus.usable):
        raise InputError("MIG slices cannot share one run; set trainer.devices=1")
    if not visible_gpus and trainer.precision == "16-mixed":
        raise InputError("trainer.precision=16-mixed needs a GPU; on a CPU use bf16-mixed")
    if trainer.devices > (visible_gpus or cores()):
        found = f"{visible_gpus} GPUs" if visible_gpus else f"no GPU and {cores()} cores"
        raise InputError(
            f"trainer.devices={trainer.devices}, but this command can use {found}; "
            "ask for fewer, or use launcher=slurm"
        )
