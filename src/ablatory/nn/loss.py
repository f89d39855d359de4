"""The output layer and the label-smoothed cross-entropy as one operation."""

import torch
from torch import Tensor

from ablatory.nn.output_layer import OutputLayer, WithGradients, by_hand


def output_cross_entropy(
    states: Tensor, weight: Tensor, targets: Tensor, smoothing: float
) -> Tensor:
    """`cross_entropy(states @ weight.T, targets)`, summed, without ever holding all the logits.

    states: (tokens, width); weight: (vocabulary, width); targets: (tokens,).
    """
    with by_hand(weight) as layer:
        rows = states.to(weight.dtype)
        log_partition, by_states = _log_partition(layer, rows)
        loss = (log_partition - targets_logits(layer, rows, targets, smoothing, by_states)).sum()
    return WithGradients.apply(loss, states, weight, by_states, layer.gradient)


def targets_logits(
    layer: OutputLayer, states: Tensor, targets: Tensor, smoothing: float, by_states: Tensor
) -> Tensor:
    """Each token's logit of its smoothed target. Their gradients are taken off those so far."""
    # It is linear in the logits, so it needs one vector for each token.
    wanted = torch.lerp(layer.weight[targets], layer.weight.mean(0), smoothing)
    if layer.learns:
        layer.gradient.index_add_(0, targets, states, alpha=smoothing - 1)
        layer.gradient.sub_(states.sum(0), alpha=smoothing / len(layer.weight))
        by_states.sub_(wanted)
    return (states * wanted).sum(-1)


def _log_partition(layer: OutputLayer, states: Tensor) -> tuple[Tensor, Tensor]:
    """Each token's logsumexp, and its gradient by the states."""
    result, by_states = states.new_empty(len(states), 1), torch.empty_like(states)
    for chunk, odds in layer.logits_of(states):
        peak, total = _odds_in_place(odds)
        result[chunk] = total.log() + peak
        if layer.learns:
            # Dividing the narrow factors by the total spares a pass over the wide one.
            torch.div(layer.backward(odds, states[chunk] / total), total, out=by_states[chunk])
    return result[:, 0], by_states


def _odds_in_place(logits: Tensor) -> tuple[Tensor, Tensor]:
    peak, wide = logits.amax(-1, keepdim=True), torch.promote_types(logits.dtype, torch.float32)
    return peak, logits.sub_(peak).exp_().sum(-1, keepdim=True, dtype=wide)
