"""The output layer and the label-smoothed cross-entropy as one operation."""

from typing import Any

import torch
from torch import Tensor

from ablatory.nn.kernels import compute_dtype, kernels_for, loops_suit, refuse_second_order
from ablatory.nn.loops.softmax import odds_in_place


def output_cross_entropy(
    states: Tensor, weight: Tensor, targets: Tensor, smoothing: float
) -> Tensor:
    """`cross_entropy(states @ weight.T, targets)`, summed, without ever holding all the logits.

    states: (tokens, width); weight: (vocabulary, width); targets: (tokens,).
    """
    return _OutputCrossEntropy.apply(
        states, weight, targets, smoothing, compute_dtype(weight), torch.is_grad_enabled()
    )


class _OutputCrossEntropy(torch.autograd.Function):
    """Forms the gradient chunk by chunk during the forward pass, while the logits are at hand."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        targets: Tensor,
        smoothing: float,
        dtype: torch.dtype,
        with_gradient: bool,
    ) -> Tensor:
        with torch.autocast(states.device.type, enabled=False):
            states = states.to(weight.dtype)
            # The smoothed target is linear in the logits, so it needs one vector for each token.
            wanted = torch.lerp(weight[targets], weight.mean(0), smoothing)
            log_partition, states_grad, weight_grad = _log_partition(
                states, weight, dtype, with_gradient
            )
            if with_gradient:
                weight_grad.index_add_(0, targets, states, alpha=smoothing - 1)
                weight_grad.sub_(states.sum(0), alpha=smoothing / len(weight))
                ctx.save_for_backward(states_grad.sub_(wanted), weight_grad)
            return (log_partition - (states * wanted).sum(-1)).sum()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        states_grad, weight_grad = ctx.saved_tensors
        return states_grad * upstream[0], weight_grad * upstream[0], None, None, None, None


def _log_partition(
    states: Tensor, weight: Tensor, dtype: torch.dtype, with_gradient: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """logsumexp of each token's logits, and the gradients of their sum by states and weight."""
    # A sum over a large vocabulary would overflow float16.
    dtype = weight.dtype if dtype == torch.float16 else dtype
    matrix = weight.to(dtype)
    result = states.new_empty(len(states), 1)
    states_grad, weight_grad = torch.empty_like(states), torch.zeros_like(weight)
    rows = max(2, kernels_for(states.device).logits_per_chunk // len(weight) // 128) * 128
    space = matrix.new_empty(min(rows, len(states)), len(weight))
    for start in range(0, len(states), rows):
        chunk = slice(start, start + rows)
        odds = torch.mm(states[chunk].to(dtype), matrix.T, out=space[: len(states) - start])
        peak, total = (odds_in_place if loops_suit(odds) else _odds_in_place)(odds)
        result[chunk] = total.log() + peak
        if with_gradient:
            # Dividing the narrow factors by the total spares a pass over the wide one.
            torch.div(odds @ matrix, total, out=states_grad[chunk])
            _add_product(weight_grad, odds.T, (states[chunk] / total).to(dtype))
    return result[:, 0], states_grad, weight_grad


def _add_product(total: Tensor, left: Tensor, right: Tensor) -> None:
    if total.dtype == left.dtype:
        total.addmm_(left, right)
    else:
        total.add_(left @ right)


def _odds_in_place(logits: Tensor) -> tuple[Tensor, Tensor]:
    peak, wide = logits.amax(-1, keepdim=True), torch.promote_types(logits.dtype, torch.float32)
    return peak, logits.sub_(peak).exp_().sum(-1, keepdim=True, dtype=wide)
