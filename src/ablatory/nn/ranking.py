"""What a search asks of (rows, vocabulary) logits. Torch is slow at it on a CPU."""

import torch
from torch import Tensor

from ablatory.nn.kernels import loops_suit
from ablatory.nn.loops.compiling import dense_rows
from ablatory.nn.loops.decoding import log_sum_exp, top


def best_of(logits: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `topk`, in float32."""
    if not loops_suit(logits):
        values, indices = logits.topk(count)
        return values.float(), indices
    best = torch.full((len(logits), count), -torch.inf)
    top(dense_rows(logits), best, indices := torch.zeros_like(best, dtype=torch.long))
    return best, indices


def likeliest(logits: Tensor) -> Tensor:
    """As `argmax` over the last dimension."""
    if not loops_suit(logits):
        return logits.max(-1).indices
    return best_of(logits.flatten(0, -2), 1)[1].view(logits.shape[:-1])


def log_partition(logits: Tensor) -> Tensor:
    """(rows,): what turns a logit into a log-probability."""
    if not loops_suit(logits):
        return logits.float().logsumexp(-1)
    log_sum_exp(dense_rows(logits), found := torch.empty(len(logits)))
    return found
