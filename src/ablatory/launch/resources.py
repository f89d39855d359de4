"""How many workers, with how many threads each."""

import math
import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ablatory.config.schema import Launcher
from ablatory.errors import InputError
from ablatory.pipeline.planner import Step
from ablatory.pipeline.steps import KINDS

MOST_THREADS = 8
CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


@dataclass(frozen=True)
class Resources:
    workers: int
    threads: int


def cores() -> int:
    """Those that this process may use, within a container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        quota, period = map(int, CPU_QUOTA.read_text().split())
    except (OSError, ValueError):  # there is none, or it reads "max"
        return count or 1
    return min(count or 1, math.ceil(quota / period))


@cache
def gpus() -> int:
    """Counted without torch, which the coordinator never imports."""
    if not shutil.which("nvidia-smi"):
        return 0
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    present = sum(line.startswith("GPU ") for line in listed.stdout.splitlines())
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return present
    return min(present, sum(name not in ("", "-1") for name in visible.split(",")))


def allot(launcher: Launcher, steps: Sequence[Step]) -> Resources:
    trainers = [step.config.trainer for step in steps if KINDS[step.kind].USES_TORCH]
    devices = gpus() if any(trainer.accelerator != "cpu" for trainer in trainers) else 0
    if not devices and any(trainer.accelerator == "gpu" for trainer in trainers):
        raise InputError("trainer=gpu, but this machine shows no GPU; use trainer=cpu")
    if not devices and any(trainer.precision == "16-mixed" for trainer in trainers):
        raise InputError("trainer.precision=16-mixed needs a GPU; on a CPU use bf16-mixed")

    counts = Counter(step.kind for step in steps)
    widest = counts["train"] or counts["finetune"] or counts["decode"] or 1
    at_once = min(launcher.workers or devices or cores(), widest)
    threads = launcher.threads or max(1, min(MOST_THREADS, cores() // at_once))
    return Resources(launcher.workers or devices or max(1, cores() // threads), threads)
