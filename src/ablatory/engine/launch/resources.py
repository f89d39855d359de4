"""How many workers, with how many threads each, on how many GPUs."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ablatory.config.schema import Launcher
from ablatory.engine.step import Resources, Step
from ablatory.errors import InputError
from ablatory.machine.cpu import cores
from ablatory.machine.gpus import Gpu, Gpus, describe, find_gpus
from ablatory.notices import warn

MOST_THREADS = 8


@dataclass(frozen=True)
class Allotment:
    workers: int
    threads: int
    """The threads of each rank."""
    gpus: list[Gpu]
    per_gpu: int
    """How many steps may share a GPU."""

    def describe(self, on_gpus: bool) -> str:
        if on_gpus:
            return f"computing on {describe(self.gpus)}"
        return f"computing on the CPU, with {self.threads} of its {cores()} cores for each process"


def allot(launcher: Launcher, steps: Sequence[Step], more: int = 0) -> Allotment:
    """Share the machine between those steps, and `more` trainings that are still to come."""
    gpus = find_gpus() if any(step.may_use_gpu for step in steps) else Gpus()
    for step in steps:
        if step.resources:
            check_devices(step.resources, gpus if step.may_use_gpu else Gpus())
    for problem in gpus.problems:
        warn(f"{problem}.")

    devices = len(gpus.usable)
    ranks = [step.ranks for step in steps if step.resources] or [1]
    heavy = [x for x in steps if x.trains] or [x for x in steps if x.resources]
    widest = max(more, 1, *Counter(step.name for step in heavy).values())
    on_gpus = devices // min(ranks)
    at_once = min(launcher.workers or on_gpus or max(1, cores() // max(ranks)), widest)
    threads = launcher.threads or max(1, min(MOST_THREADS, cores() // (at_once * max(ranks))))
    workers = launcher.workers or on_gpus or max(1, cores() // (threads * max(ranks)))
    per_gpu = math.ceil(workers * min(ranks) / devices) if devices else 0
    return Allotment(workers, threads, gpus.usable, per_gpu)


def check_devices(wanted: Resources, gpus: Gpus) -> None:
    visible_gpus, key = len(gpus.usable), wanted.chosen_by
    if not visible_gpus and wanted.accelerator == "gpu":
        why = "; ".join(gpus.problems) or f"{gpus.torch}, finds no GPU on this machine"
        raise InputError(f"{key}=gpu, but {why}; or use {key}=cpu")
    if wanted.devices > 1 and any(gpu.is_slice for gpu in gpus.usable):
        raise InputError(f"MIG slices cannot share one run; set {key}.devices=1")
    if not visible_gpus and wanted.without_gpu:
        raise InputError(wanted.without_gpu)
    if wanted.devices > (visible_gpus or cores()):
        found = f"{visible_gpus} GPUs" if visible_gpus else f"no GPU and {cores()} cores"
        raise InputError(
            f"{key}.devices={wanted.devices}, but this command can use {found}; "
            "ask for fewer, or use launcher=slurm"
        )
