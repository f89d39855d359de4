"""Connectionist temporal classification: a target is all the labellings that collapse to it."""

from itertools import groupby

import torch
import torch.nn.functional as F
from torch import Tensor

from ablatory.nn.loss import output_cross_entropy


def collapse(labels: list[int], blank: int) -> list[int]:
    """Repeats merge first, so that a blank between two equal tokens keeps both."""
    return [label for label, _ in groupby(labels) if label != blank]


def slots_needed(target: Tensor, lengths: Tensor) -> Tensor:
    """Count a slot for each token, and one for the blank between equal neighbours."""
    inside = torch.arange(1, target.size(1), device=target.device) < lengths[:, None]
    return lengths + ((target[:, 1:] == target[:, :-1]) & inside).sum(1)


def own_logits(states: Tensor, weight: Tensor, target: Tensor, blank: int) -> Tensor:
    """(batch, slots, 1 + length): the logits of the blank and of each row's own target tokens."""
    return (states @ F.embedding(F.pad(target, (1, 0), value=blank), weight).mT).float()


def output_ctc_loss(
    states: Tensor, weight: Tensor, target: Tensor, slots: Tensor, lengths: Tensor, blank: int
) -> Tensor:
    """`ctc_loss` of `states @ weight.T`, summed, without ever holding all the logits.

    A path uses only the blank and the target's tokens. So the loss is computed among those few,
    and each slot adds the log of how much of the whole vocabulary's mass they miss.
    """
    log_probs = own_logits(states, weight, target, blank).log_softmax(-1)
    first_occurrence = (target[:, :, None] == target[:, None, :]).int().argmax(-1)
    among_few = F.ctc_loss(
        log_probs.transpose(0, 1), first_occurrence + 1, slots, lengths, reduction="sum"
    )
    real = torch.arange(states.size(1), device=states.device) < slots[:, None]
    blanks = target.new_full((int(slots.sum()),), blank)
    return (
        among_few
        + log_probs[..., 0][real].sum()
        + output_cross_entropy(states[real], weight, blanks, 0.0)
    )


def best_path(logits: Tensor, target: Tensor, slots: Tensor, lengths: Tensor) -> Tensor:
    """Viterbi over `own_logits`: each slot's state, 2i + 1 on token i, 2i on the blank before."""
    states = torch.arange(2 * target.size(1) + 1, device=target.device)
    emissions = logits[:, :, torch.where(states % 2 == 1, states // 2 + 1, 0)]
    may_skip = torch.zeros_like(emissions[:, 0], dtype=torch.bool)
    may_skip[:, 3::2] = target[:, 1:] != target[:, :-1]

    scores, moves = emissions[:, 0].masked_fill(states > 1, -torch.inf), []
    for slot in range(1, logits.size(1)):
        before = F.pad(scores, (2, 0), value=-torch.inf)
        ways = [scores, before[:, 1:-1], before[:, :-2].where(may_skip, -torch.inf)]
        best, move = torch.stack(ways).max(0)
        inside = (slot < slots)[:, None]
        scores = (best + emissions[:, slot]).where(inside, scores)
        moves.append(move * inside)

    ends = torch.stack([2 * lengths - 1, 2 * lengths], 1)
    path = [ends.gather(1, scores.gather(1, ends).argmax(1, keepdim=True))]
    for move in reversed(moves):
        path.append(path[-1] - move.gather(1, path[-1]))
    return torch.cat(path[::-1], 1)
