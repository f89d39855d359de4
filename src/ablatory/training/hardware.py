"""Setting a process up to compute, and what `auto` means on this machine."""

import ctypes
import os
import platform
from collections.abc import Callable

import torch

from ablatory.errors import InputError, SetupError
from ablatory.machine.cpu import best_precision, processor
from ablatory.machine.gpus import UNUSABLE, GpuError, try_kernel
from ablatory.notices import warn

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
FEW_KERNELS = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64", "LRU_CACHE_CAPACITY": "64"}
"""oneDNN compiles a kernel for each shape in bf16, and the next batch has other shapes. Keeping the
usual 1,024 doubles a small model's memory, and splinters the heap so that allocating gets slow."""


def tune_process(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise every step gives its tensors back to the system and faults them in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def tune_worker(threads: int) -> None:
    """Tune a process that runs one step and no more. Call it before the first product."""
    tune_process(threads)
    for name, value in FEW_KERNELS.items():
        os.environ.setdefault(name, value)


def _warn_of_cpu(problem: str) -> None:
    warn(f"The CPU is used, since {problem}.")


def choose_device(
    accelerator: str, gpu: int | None = None, on_problem: Callable[[str], object] = _warn_of_cpu
) -> torch.device:
    """Return that visible GPU, or the first, if a kernel runs on it. Else `auto` takes the CPU."""
    # A build for CPUs counts none, even in a job that was given one.
    is_expected = accelerator == "gpu" or os.environ.get("SLURM_STEP_GPUS")
    if accelerator == "cpu" or not (is_expected or torch.cuda.device_count()):
        return torch.device("cpu")
    for index in range(torch.cuda.device_count() or 1) if gpu is None else [gpu]:
        try:
            try_kernel(index)
        except GpuError as error:
            problem = f"{UNUSABLE}: {error}"
        else:
            # cuDNN's attention builds a plan for every new shape, and most batches have one.
            torch.backends.cuda.enable_cudnn_sdp(False)
            return torch.device("cuda", index)
    if accelerator == "gpu":
        raise SetupError(problem)
    on_problem(problem)
    return torch.device("cpu")


def choose_precision(precision: str, device: torch.device) -> str:
    if precision == "16-mixed" and device.type == "cpu":
        raise InputError("trainer.precision=16-mixed needs a GPU; on a CPU use bf16-mixed")
    if precision != "auto":
        return precision
    return try_kernel(device.index).precision if device.type == "cuda" else best_precision()


def name_of(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else processor()
