"""The output layer for the fused losses, which form their gradients in the forward pass.

They take a chunk of tokens at a time, while its logits are at hand.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from ablatory.nn.kernels import compute_dtype, kernels_for, refuse_second_order

ROWS_IN_A_BLOCK = 128
"""Even, so that no chunk parts the two passes of a token."""
FEWEST_BLOCKS = 2
"""With fewer, a large vocabulary's weights would be read too often."""


class OutputLayer:
    """A (vocabulary, width) weight in the type of its products, and its gradient so far."""

    def __init__(self, weight: Tensor) -> None:
        self.weight, self.learns = weight.detach(), torch.is_grad_enabled()
        self.gradient = torch.zeros_like(weight)
        # A sum over a large vocabulary would overflow float16.
        dtype = compute_dtype(weight)
        self.matrix = self.weight if dtype == torch.float16 else self.weight.to(dtype)

    def logits_of(self, states: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """Spans of the (tokens, width) states with their logits, which the next span overwrites."""
        blocks = kernels_for(states.device).logits_per_chunk // len(self.weight) // ROWS_IN_A_BLOCK
        rows = max(FEWEST_BLOCKS, blocks) * ROWS_IN_A_BLOCK
        space = self.matrix.new_empty(min(rows, len(states)), len(self.weight))
        for start in range(0, len(states), rows):
            span, out = slice(start, start + rows), space[: len(states) - start]
            yield span, torch.mm(states[span].to(out.dtype), self.matrix.T, out=out)

    def backward(self, by_logits: Tensor, states: Tensor) -> Tensor:
        """Adds to its own gradient, and returns that of the states."""
        factors = by_logits.T, states.to(by_logits.dtype)
        if by_logits.dtype == self.gradient.dtype:
            self.gradient.addmm_(*factors)
        else:
            self.gradient.add_(torch.mm(*factors))
        return by_logits @ self.matrix


@contextmanager
def by_hand(weight: Tensor) -> Iterator[OutputLayer]:
    """Neither autograd nor autocast acts within it."""
    layer = OutputLayer(weight)
    with torch.no_grad(), torch.autocast(weight.device.type, enabled=False):
        yield layer


class WithGradients(torch.autograd.Function):
    """Ties a value to the states and the weight, given its gradients by them."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, states: Tensor, weight: Tensor, *by: Tensor) -> Tensor:
        ctx.save_for_backward(*by)
        return value.clone()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        by_states, by_weight = ctx.saved_tensors
        return None, by_states * upstream[0], by_weight * upstream[0], None, None
