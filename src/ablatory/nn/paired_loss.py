"""The output layer and R-Drop's loss as one operation.

With chances p and q from logits a and b, the two KL divergences add up to E_p[a - b] - E_q[a - b].
Its gradient by a is p - q + p * (a - b - E_p[a - b]), and that by b is the mirror image.
"""

import torch
from torch import Tensor

from ablatory.nn.kernels import loops_suit
from ablatory.nn.loops.softmax import pair_gradients_in_place
from ablatory.nn.loss import targets_logits
from ablatory.nn.output_layer import WithGradients, by_hand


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
            in_place = pair_gradients_in_place if loops_suit(logits) else _gradients_in_place
            sums.append(in_place(logits.unflatten(0, (-1, 2)), strength))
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
    wide = logits.to(torch.promote_types(logits.dtype, torch.float32))
    chances, gaps = wide.softmax(-1), wide - wide.flip(1)
    mean_gaps = (chances * gaps).sum(-1, keepdim=True)
    sums = torch.stack([wide.logsumexp(-1).sum(1), mean_gaps.sum((1, 2))], 1)
    logits.copy_(chances + strength * (chances * (1 + gaps - mean_gaps) - chances.flip(1)))
    return sums
