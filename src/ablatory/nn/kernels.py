"""The one place that says which implementation suits which device."""

from dataclasses import dataclass

import torch
from torch import Tensor

# Past these, torch's own kernels beat `nn.loops`, which have one thread and no blocking for caches.
MOST_THREADS_FOR_LOOPS = 2
MOST_QUERIES_FOR_LOOPS = 64
MOST_ROWS_FOR_LOOPS = 8


@dataclass(frozen=True)
class Kernels:
    fused_attention: bool
    """Torch's. On a CPU it loses to two plain products at sentence lengths."""
    loops: bool
    logits_per_chunk: int
    tokens_per_search: int
    """Padded source tokens, counted once for each hypothesis."""


# A chunk stays near the cache.
CPU = Kernels(fused_attention=False, loops=True, logits_per_chunk=2**21, tokens_per_search=4096)
# A search waits for the device at each step, however few sentences it holds.
GPU = Kernels(fused_attention=True, loops=False, logits_per_chunk=2**27, tokens_per_search=16384)


def kernels_for(device: torch.device) -> Kernels:
    return CPU if device.type == "cpu" else GPU


def loops_suit(tensor: Tensor) -> bool:
    return (
        kernels_for(tensor.device).loops
        and tensor.dtype in (torch.float32, torch.bfloat16)
        and torch.get_num_threads() <= MOST_THREADS_FOR_LOOPS
    )


def searching_by_loops(tensor: Tensor) -> bool:
    return (
        torch.is_inference_mode_enabled()
        and loops_suit(tensor)
        and compute_dtype(tensor) == torch.float32
    )


def compute_dtype(tensor: Tensor) -> torch.dtype:
    """The type in which products with `tensor` run: autocast's, or else its own."""
    device = tensor.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else tensor.dtype


def refuse_second_order() -> None:
    """For a `backward` that is written by hand, whose result would pass for a constant."""
    if torch.is_grad_enabled():
        raise NotImplementedError("the fused layers and loss have no gradient of their gradient")
