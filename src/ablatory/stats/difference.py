"""A t test whose variance has a part for the test sentences and a part for the seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

RESAMPLES = 2000
CONFIDENCE = 0.95
ROUNDING = 1e-10


@lru_cache(maxsize=3)
def resample_counts(sentences: int, resamples: int = RESAMPLES) -> Array:
    """(resamples, sentences): how often each sentence is drawn. The same for every run."""
    draws = np.random.RandomState(0)  # unlike Generator's, its stream is frozen
    counts = np.empty((resamples, sentences))
    for row in counts:
        row[:] = np.bincount(draws.randint(sentences, size=sentences), minlength=sentences)
    return counts


@dataclass(frozen=True)
class Scores:
    """One row's corpus-level scores."""

    observed: Array  # (seeds,)
    resampled: Array  # (seeds, resamples)
    is_fixed: bool = False
    """Whether it has one score because no other could have come."""

    @property
    def seeds(self) -> int:
        return len(self.observed)

    def seed_variance(self) -> float:
        """The variance of the row's mean, as its seeds estimate it."""
        return float(self.observed.var(ddof=1)) / self.seeds

    def counted_twice(self) -> float:
        """The part of `seed_variance` that resampling the sentences also finds."""
        apart = self.resampled - self.resampled.mean(0)
        return float(apart.var(axis=1, ddof=1).sum()) / (self.seeds - 1) / self.seeds


@dataclass(frozen=True)
class Difference:
    delta: float
    interval: tuple[float, float]
    p: float
    counts_seeds: bool
    """False if a row has one seed; only the sentences' noise is then counted."""


def difference(baseline: Scores, row: Scores) -> Difference:
    return contrast([(-1.0, baseline), (1.0, row)])


def contrast(terms: Sequence[tuple[float, Scores]]) -> Difference:
    """Tests a weighted sum of rows' means against zero."""
    from scipy.special import stdtr, stdtrit  # slow to import, and `train` needs neither

    delta = sum(weight * float(row.observed.mean()) for weight, row in terms)
    delta = delta if abs(delta) > ROUNDING else 0.0
    resampled = np.sum([weight * row.resampled.mean(0) for weight, row in terms], axis=0)
    variance, freedom = float(resampled.var(ddof=1)), math.inf
    counts_seeds = all(row.seeds > 1 or row.is_fixed for _, row in terms)
    if counts_seeds:
        terms = [(weight, row) for weight, row in terms if not row.is_fixed]
        variance += max(0.0, sum(w**2 * (x.seed_variance() - x.counted_twice()) for w, x in terms))
        spread = sum((w**2 * x.seed_variance()) ** 2 / (x.seeds - 1) for w, x in terms)
        freedom = variance**2 / spread if spread else math.inf  # Satterthwaite

    error = math.sqrt(variance)
    if error < ROUNDING:
        return Difference(delta, (delta, delta), 0.0 if delta else 1.0, counts_seeds)
    # No estimate from two or more seeds has less than one degree of freedom.
    freedom = max(1.0, freedom)
    reach = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * error
    p = 2 * float(stdtr(freedom, -abs(delta) / error))
    return Difference(delta, (delta - reach, delta + reach), p, counts_seeds)
