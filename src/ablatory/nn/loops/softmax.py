"""The exponentials of whole rows of logits, while each row is in the cache."""

import torch
from torch import Tensor

from ablatory.nn.loops.compiling import Array, Compiled
from ablatory.nn.loops.rows import exponentiate, peak


def odds_in_place(logits: Tensor) -> tuple[Tensor, Tensor]:
    """exp(logits - each row's peak); returns the (rows, 1) peaks and sums."""
    peaks, sums = torch.empty(2, len(logits), 1)
    _odds(logits, peaks, sums)
    return peaks, sums


@Compiled
def _odds(logits: Array, peaks: Array, sums: Array) -> None:
    for i in range(len(logits)):
        peaks[i, 0] = peak(logits[i])
        sums[i, 0] = exponentiate(logits[i], peaks[i, 0])
