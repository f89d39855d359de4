"""The one place that says which implementation suits which device."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Kernels:
    fused_attention: bool
    """Whether training uses torch's fused attention, whose backward pass is slow on a CPU."""
    logits_per_chunk: int
    tokens_per_search: int
    """The padded source tokens in a search's batch, counted once for each hypothesis."""


# A chunk stays near the cache.
CPU = Kernels(fused_attention=False, logits_per_chunk=2**21, tokens_per_search=4096)
# A search waits for the device at each step, however few sentences it holds.
GPU = Kernels(fused_attention=True, logits_per_chunk=2**27, tokens_per_search=16384)


def kernels_for(device: torch.device) -> Kernels:
    return CPU if device.type == "cpu" else GPU


def fuses_attention(queries: Tensor) -> bool:
    return kernels_for(queries.device).fused_attention or not torch.is_grad_enabled()


def compute_dtype(tensor: Tensor) -> torch.dtype:
    """The type in which products with `tensor` run: autocast's, or else its own."""
    device = tensor.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else tensor.dtype


def refuse_second_order() -> None:
    """Refuse a second derivative, in which a hand-written `backward` would be a constant."""
    if torch.is_grad_enabled():
        raise NotImplementedError("the fused loss has no gradient of its gradient")
