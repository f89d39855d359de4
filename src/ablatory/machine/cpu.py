"""The processor: its name, the cores that may be used, and how threads share them."""

import math
import os
import platform
import re
from pathlib import Path

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
CPU_INFO = Path("/proc/cpuinfo")
BRIEF_SPINNING = {"GOMP_SPINCOUNT": "1000"}
"""An idle OpenMP thread spins for milliseconds, on the core that a working one is waiting for."""


def cores() -> int:
    """Count the cores that this process may use, within a container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        quota, period = map(int, CPU_QUOTA.read_text().split())
    except (OSError, ValueError):  # there is none, or it reads "max"
        return count or 1
    return min(count or 1, math.ceil(quota / period))


def processor() -> str:
    """Return the processor's name with its generation, which a virtual machine's name hides."""
    fields = _described()
    if not fields.keys() >= {"model name", "cpu family", "model"}:
        return platform.processor() or platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def best_precision() -> str:
    """Return the precision in which this processor trains fastest."""
    flags = set(_described().get("flags", "").split())
    # AVX-512's bf16 products double float32's rate on AMD's cores, and halve it on Intel's.
    is_faster = "amx_bf16" in flags or {"sse4a", "avx512_bf16"} <= flags
    return "bf16-mixed" if is_faster else "32-true"


def thread_settings() -> dict[str, str]:
    """Return the variables to set before torch is imported, unless the user has a policy."""
    is_chosen = os.environ.keys() & {"OMP_WAIT_POLICY", *BRIEF_SPINNING}
    return {} if is_chosen else BRIEF_SPINNING


def _described() -> dict[str, str]:
    text = CPU_INFO.read_text() if CPU_INFO.exists() else ""
    return dict(re.findall(r"^(\w[\w ]*?)\s*: (.*)$", text, re.MULTILINE))
