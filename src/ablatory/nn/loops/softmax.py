"""The exponentials of whole rows of logits, while each row is in the cache."""

import math
from typing import Any

import torch
from torch import Tensor

from ablatory.nn.loops.compiling import Array, Compiled, inlined
from ablatory.nn.loops.lanes import LANES, everywhere, load_or, store, total
from ablatory.nn.loops.rows import exp, exponentiate, load, peak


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


def pair_gradients_in_place(logits: Tensor, strength: float) -> Tensor:
    """As the plain form in `nn.paired_loss`."""
    sums = torch.empty(len(logits), 2)
    _pair_gradients(logits, float(strength), torch.empty(logits.shape[1:]), sums)
    return sums


@Compiled
def _pair_gradients(logits: Array, strength: float, odds: Array, sums: Array) -> None:
    for i in range(len(logits)):
        a, b = logits[i, 0], logits[i, 1]
        partition_a, share_a, mean_a = _odds_and_mean_gap(odds[0], a, b)
        partition_b, share_b, mean_b = _odds_and_mean_gap(odds[1], b, a)
        sums[i, 0], sums[i, 1] = partition_a + partition_b, mean_a + mean_b
        for at in range(0, len(a), LANES):
            p, q = load(odds[0], at) * share_a, load(odds[1], at) * share_b
            gap = load(a, at) - load(b, at)
            store(a, at, p + strength * (p * (1 + gap - mean_a) - q))
            store(b, at, q + strength * (q * (1 - gap - mean_b) - p))


@inlined
def _odds_and_mean_gap(odds: Array, own: Array, other: Array) -> Any:
    """Fills `odds`; returns the logsumexp, 1 over the odds' sum, and the expected own - other."""
    top, sums, gaps = peak(own), everywhere(0.0), everywhere(0.0)
    for at in range(0, len(own), LANES):
        found = exp(load_or(own, at, -math.inf) - top)
        store(odds, at, found)
        sums += found
        gaps += found * (load(own, at) - load(other, at))
    return top + math.log(total(sums)), 1 / total(sums), total(gaps) / total(sums)
