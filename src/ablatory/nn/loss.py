"""The output layer and its losses as one operation, which need not hold all the logits."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from ablatory.nn.kernels import compute_dtype, kernels_for, refuse_second_order

ROWS_IN_A_BLOCK = 128
"""It is even, so that no chunk separates the two passes of a token."""
FEWEST_BLOCKS = 2
"""With fewer blocks in a chunk, a large vocabulary's weights would be read too often."""
MOST_KEPT = 2**26
"""Up to so many logits wait for the backward pass, which spares making them twice."""


class OutputLayer:
    """A (vocabulary, width) weight in the type of its products, and its gradient so far."""

    def __init__(self, weight: Tensor) -> None:
        self.weight, self.learns = weight.detach(), torch.is_grad_enabled()
        self.gradient = torch.zeros_like(weight)
        # A sum over a large vocabulary would overflow float16.
        dtype = compute_dtype(weight)
        self.matrix = self.weight if dtype == torch.float16 else self.weight.to(dtype)

    def logits_of(self, states: Tensor, keeps: bool = False) -> Iterator[tuple[slice, Tensor]]:
        """Yield spans of the (tokens, width) states with their logits.

        Unless it `keeps` them, the next span overwrites those.
        """
        blocks = kernels_for(states.device).logits_per_chunk // len(self.weight) // ROWS_IN_A_BLOCK
        rows = max(FEWEST_BLOCKS, blocks) * ROWS_IN_A_BLOCK
        space = self.matrix.new_empty(len(states if keeps else states[:rows]), len(self.weight))
        for start in range(0, len(states), rows):
            span = slice(start, start + rows)
            out = space[span] if keeps else space[: len(states) - start]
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
    """Yield the weight as an `OutputLayer`, with autograd and autocast switched off."""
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
    for chunk, odds, total, log_partition in _odds_of(layer, states):
        result[chunk] = log_partition
        if layer.learns:
            # Dividing the narrow factors by the total spares a pass over the wide one.
            torch.div(layer.backward(odds, states[chunk] / total), total, out=by_states[chunk])
    return result[:, 0], by_states


def _odds_of(
    layer: OutputLayer, states: Tensor, keeps: bool = False
) -> Iterator[tuple[slice, Tensor, Tensor, Tensor]]:
    """Yield spans with their exp(logits - peak), the sum of those odds, and their logsumexp."""
    for chunk, logits in layer.logits_of(states, keeps):
        peak, wide = logits.amax(-1, keepdim=True), torch.promote_types(logits.dtype, torch.float32)
        odds = logits.sub_(peak).exp_()
        total = odds.sum(-1, keepdim=True, dtype=wide)
        yield chunk, odds, total, total.log() + peak


def output_log_partition(states: Tensor, weight: Tensor) -> Tensor:
    """`logsumexp(states @ weight.T)` for each token, holding at most `MOST_KEPT` logits.

    states: (tokens, width); weight: (vocabulary, width).
    """
    keeps = torch.is_grad_enabled() and len(states) * len(weight) <= MOST_KEPT
    found: Tensor = _LogPartition.apply(states.to(weight.dtype), weight, keeps)
    return found


class _LogPartition(torch.autograd.Function):
    """A token's share in the loss is known only afterwards, so its odds are kept or made again."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, keeps: bool) -> Tensor:
        ctx.save_for_backward(states)
        with by_hand(weight) as ctx.layer:
            chunks = _odds_of(ctx.layer, states, keeps)
            ctx.kept = list(chunks) if keeps else None
            found = [log_partition for *_, log_partition in ctx.kept or chunks]
            return torch.cat([states[:0, :1], *found])[:, 0]

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        refuse_second_order()
        [states], layer = ctx.saved_tensors, ctx.layer
        layer.gradient, by_states = torch.zeros_like(layer.weight), torch.empty_like(states)
        kept, ctx.kept = ctx.kept, None
        with torch.autocast(states.device.type, enabled=False):
            for chunk, odds, total, _ in kept or _odds_of(layer, states):
                share = upstream[0][chunk, None] / total
                by_states[chunk] = layer.backward(odds, states[chunk] * share) * share
        return by_states, layer.gradient, None


def output_paired_loss(
    states: Tensor, weight: Tensor, targets: Tensor, smoothing: float, strength: float
) -> tuple[Tensor, Tensor]:
    """Sums over both passes: of cross-entropy plus `strength` times KL, and, untracked, of KL.

    states: (tokens, 2, width); weight: (vocabulary, width); targets: (tokens,).
    """
    with by_hand(weight) as layer:
        rows = states.flatten(0, 1).to(weight.dtype)
        sums, by_rows = [], torch.empty_like(rows)
        for chunk, logits in layer.logits_of(rows):
            sums.append(_gradients_in_place(logits.unflatten(0, (-1, 2)), strength))
            by_rows[chunk] = layer.backward(logits, rows[chunk])
        log_partition, divergence = torch.cat(sums).T
        wanted = targets_logits(layer, rows, targets.repeat_interleave(2), smoothing, by_rows)
        loss = (log_partition - wanted.view(-1, 2).sum(1) + strength * divergence).sum()
    gradients = by_rows.view_as(states), layer.gradient
    return WithGradients.apply(loss, states, weight, *gradients), divergence.sum()


def _gradients_in_place(logits: Tensor, strength: float) -> Tensor:
    """(tokens, 2, vocabulary) logits -> (tokens, 2) sums of both logsumexps, and of both KLs.

    The logits become the gradient of the first plus `strength` times the second.
    """
    wide = torch.promote_types(logits.dtype, torch.float32)
    chances, gap = logits.softmax(-1, dtype=wide), logits[:, 0].to(wide) - logits[:, 1]
    log_partition = logits.amax(-1) - chances.amax(-1).log()  # in fewer passes than `logsumexp`
    mean_gaps = chances @ gap[..., None]  # (tokens, 2, 1)
    for own, other, signed in (0, 1, strength), (1, 0, -strength):
        factor = torch.add(1 + strength - signed * mean_gaps[:, own], gap, alpha=signed)
        factor *= chances[:, own]
        torch.sub(factor, chances[:, other], alpha=strength, out=logits[:, own])
    return torch.stack([log_partition.sum(1), mean_gaps[:, 0, 0] - mean_gaps[:, 1, 0]], 1)
