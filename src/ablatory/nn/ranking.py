"""What a search asks of (rows, vocabulary) logits.

On a CPU torch finds a maximum quickly, but its index slowly. So the best blocks are found first.
"""

import torch
from torch import Tensor

BLOCK = 64
FEWEST_LOGITS = 2**16
SAFE_LOGIT = 60


def best_of(logits: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return what `topk` does, with the values in float32."""
    rows, size = logits.shape
    if not logits.is_cpu or logits.numel() < FEWEST_LOGITS or size < 4 * count * BLOCK:
        values, indices = logits.topk(count)
        return values.float(), indices
    blocks = logits.unfold(1, BLOCK, BLOCK).amax(-1).topk(count).indices  # (rows, count)
    inside = (blocks[..., None] * BLOCK + torch.arange(BLOCK)).flatten(1)
    left_over = torch.arange(size - size % BLOCK, size).expand(rows, -1)
    candidates = torch.cat([inside, left_over], 1)
    values, places = logits.gather(1, candidates).topk(count)
    return values.float(), candidates.gather(1, places)


def likeliest(logits: Tensor) -> Tensor:
    """Return the `argmax` over the last dimension."""
    if not logits.is_cpu or logits.numel() < FEWEST_LOGITS:
        return logits.max(-1).indices
    return best_of(logits.flatten(0, -2), 1)[1].view(logits.shape[:-1])


def surest(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Return each slot's greatest log-probability, and its token."""
    rows, slots = logits.flatten(0, -2), logits.shape[:-1]
    best, tokens = best_of(rows, 1)
    return (best[:, 0] - log_partition(rows)).view(slots), tokens.view(slots)


def log_partition(logits: Tensor) -> Tensor:
    """Return for each row what turns its logits into log-probabilities."""
    # Subtracting each row's peak takes longer than the rest, and only extreme logits need it.
    if logits.is_cpu and (found := logits.float().exp().sum(-1).log()).abs().max() < SAFE_LOGIT:
        return found
    return logits.float().logsumexp(-1)
