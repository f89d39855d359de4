"""Trying a GPU with a real kernel, and naming the remedy if that fails."""

import re
from typing import NamedTuple

from ablatory.machine.memory import is_out_of_memory

BUILDS_FOR_DRIVERS = {11: "cu118, up to torch 2.7", 12: "cu126"}
"""A build runs on any driver of its major version of CUDA, and on later ones."""
OLDEST_CARD_OF_CUDA_13 = (7, 5)
UNUSABLE = "the GPU cannot be used"
WHERE = "see pytorch.org/get-started/locally"


class GpuError(Exception):
    """A GPU cannot be used; the message gives the cause and the remedy."""


class Card(NamedTuple):
    name: str
    memory_mb: int
    precision: str


def try_kernel(index: int) -> Card:
    """Multiply two matrices on that visible GPU, and describe it. This initialises CUDA."""
    import torch

    try:
        ones = torch.ones(8, 8, device=f"cuda:{index}")
        (ones @ ones).sum().item()
        card = torch.cuda.get_device_properties(index)
    except Exception as error:  # a build without CUDA raises an AssertionError
        raise GpuError(_explain(error, index)) from None
    has_bf16 = torch.version.hip or card.major >= 8  # older cards only emulate it
    return Card(card.name, card.total_memory // 2**20, "bf16-mixed" if has_bf16 else "16-mixed")


def describe_build() -> str:
    import torch

    cuda, hip = torch.version.cuda, torch.version.hip
    built_for = f"ROCm {hip}" if hip else f"CUDA {cuda}" if cuda else "CPUs alone"
    return f"torch {torch.__version__}, built for {built_for}"


def _explain(error: Exception, index: int) -> str:
    import torch

    text, build = str(error), describe_build()
    if is_out_of_memory(error) or "busy or unavailable" in text:
        return "it is full or held by another process; wait, or set CUDA_VISIBLE_DEVICES to others"
    if re.search(r"driver.*(too old|insufficient)", text):
        found = re.search(r"found version (\d+)", text)
        major, rest = divmod(int(found[1]), 1000) if found else (0, 0)
        driver = f"its driver has CUDA {major}.{rest // 10}, which" if found else "its driver"
        wanted = "the CUDA version that nvidia-smi shows"
        if major in BUILDS_FOR_DRIVERS:
            wanted = f"CUDA {major} ({BUILDS_FOR_DRIVERS[major]})"
        remedy = f"install a build of torch for {wanted}, or update the driver"
        return f"{driver} is too old for {build}; {remedy}; {WHERE}"
    if re.search(r"no kernel image|ARCH_MISMATCH|invalid device function", text):
        wanted = "that card"
        if torch.version.cuda and torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            is_old = torch.cuda.get_device_capability(index) < OLDEST_CARD_OF_CUDA_13
            wanted = "CUDA 12.6 (cu126)" if is_old else "CUDA 12.8 or later (cu128, cu130)"
        return f"{build}, has no kernels for it; install a build of torch for {wanted}; {WHERE}"
    if not (torch.version.cuda or torch.version.hip):
        return f"this is {build}; install a build of torch for CUDA; {WHERE}"
    reason = text.strip().partition("\n")[0].rstrip(".")
    return f"{reason}; check that the driver fits {build}"
