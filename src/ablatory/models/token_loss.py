import torch
import torch.nn.functional as F
from torch import Tensor

from ablatory.models.protocols import Batch
from ablatory.nn.embedding import TokenEmbedding


def token_loss(
    words: TokenEmbedding,
    states: Tensor,
    batch: Batch,
    smoothing: float,
    among: Tensor | None = None,
) -> Tensor:
    """The mean loss of states that predict `batch.target` position by position.

    `among` marks the only positions to score. A teacher's probabilities, if the batch has them,
    take their share of the loss.
    """
    scored, teacher = batch.real, batch.teacher
    if among is not None:
        chosen = among.flatten()[scored]
        scored, teacher = scored[chosen], None if teacher is None else teacher[chosen]
    states = states.flatten(0, 1).index_select(0, scored)
    loss = words.cross_entropy(states, batch.target.flatten()[scored], smoothing)
    if teacher is None:
        return loss
    return torch.lerp(
        loss, F.cross_entropy(words.logits(states).float(), teacher), batch.teacher_weight
    )
