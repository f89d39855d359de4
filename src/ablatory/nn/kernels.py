"""The one place that says which implementation suits which device."""

from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Kernels:
    fused_attention: bool
    dropout_from_bits: bool
    logits_per_chunk: int
    tokens_per_search: int


# At sentence lengths, two plain products beat the CPU's flash kernel. A chunk stays in the cache.
CPU = Kernels(
    fused_attention=False, dropout_from_bits=True, logits_per_chunk=2**21, tokens_per_search=2048
)
# A search waits for the device at each step, however few sentences it holds.
GPU = Kernels(
    fused_attention=True, dropout_from_bits=False, logits_per_chunk=2**27, tokens_per_search=16384
)


def kernels_for(device: torch.device) -> Kernels:
    return CPU if device.type == "cpu" else GPU


def compute_dtype(tensor: torch.Tensor) -> torch.dtype:
    """The type in which products with `tensor` run: autocast's, or else its own."""
    device = tensor.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else tensor.dtype
