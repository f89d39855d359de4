"""Setting a process up to compute, and what `auto` means on this machine."""

import ctypes
import platform

import torch

from ablatory.errors import InputError

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def tune_process(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise every step gives its tensors back to the system and faults them in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def choose_device(accelerator: str, gpu: int = 0) -> torch.device:
    """`gpu` counts among the visible ones."""
    if accelerator != "cpu" and torch.cuda.is_available():
        if gpu >= (seen := torch.cuda.device_count()):
            raise InputError(f"this step was given GPU {gpu}, but torch sees only {seen}")
        # cuDNN's attention builds a plan for every new shape, and most batches have one.
        torch.backends.cuda.enable_cudnn_sdp(False)
        return torch.device("cuda", gpu)
    if accelerator == "gpu":
        raise InputError("trainer=gpu, but torch sees no CUDA device; use trainer=cpu")
    return torch.device("cpu")


def choose_precision(precision: str, device: torch.device) -> str:
    if precision == "16-mixed" and device.type == "cpu":
        raise InputError("trainer.precision=16-mixed needs a GPU; on a CPU use bf16-mixed")
    if precision != "auto":
        return precision
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return "bf16-mixed" if native else "16-mixed"
    return "bf16-mixed" if _bf16_is_faster() else "32-true"


def _bf16_is_faster() -> bool:
    """AVX-512's bf16 products double float32's rate on AMD's cores, and halve it on Intel's."""
    has = torch.cpu.get_capabilities().get
    is_amd = has("sse4a")
    return bool(has("amx_bf16") or (is_amd and has("avx512_bf16")))
