"""Corpus scores from summed statistics, (..., statistics) -> (...), for many resamples at once.

They equal sacrebleu's, which takes one sum at a time.
"""

import numpy as np

from ablatory.measurement import Array, ratio


def bleu(sums: Array) -> Array:
    """Output length, reference length, then matches and totals for four n-gram orders."""
    length, reference_length = sums[..., 0], sums[..., 1]
    matches, totals = sums[..., 2:6], sums[..., 6:10]
    # NIST smoothing: the k-th order without a match counts 1 / 2^k of one.
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=-1))
    precision = np.prod(ratio(smoothed, totals), axis=-1) ** 0.25
    brevity = np.exp(np.minimum(0, 1 - ratio(reference_length, length)))
    return np.where(matches.any(axis=-1), 100 * brevity * precision, 0.0)


def chrf(sums: Array) -> Array:
    """For each order, the n-grams of the output, of the reference, and of both; beta is 2."""
    output, reference, matches = sums[..., 0::3], sums[..., 1::3], sums[..., 2::3]
    orders = ((output > 0) & (reference > 0)).sum(axis=-1)
    precision = ratio(ratio(matches, output).sum(axis=-1), orders)
    recall = ratio(ratio(matches, reference).sum(axis=-1), orders)
    return 100 * ratio(5 * precision * recall, 4 * precision + recall)


def ter(sums: Array) -> Array:
    """Edits, and the reference length."""
    edits, length = sums[..., 0], sums[..., 1]
    return 100 * np.where(length > 0, ratio(edits, length), edits > 0)
