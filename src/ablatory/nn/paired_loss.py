"""The output layer and R-Drop's loss as one operation.

With chances p and q from logits a and b, the two KL divergences add up to E_p[a - b] - E_q[a - b].
Its gradient by a is p - q + p * (a - b - E_p[a - b]), and that by b is the mirror image.
"""

import torch
from torch import Tensor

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
