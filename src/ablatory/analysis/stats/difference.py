"""A t test whose variance has a part for the test examples and a part for the seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ablatory.analysis.stats.seed_noise import Family, SeedNoise, seed_noise

CONFIDENCE = 0.95
ROUNDING = 1e-10
MANY_EXAMPLES = 100
"""From this size on, the bootstrap's variance is as good as exact."""


@dataclass(frozen=True)
class Difference:
    delta: float
    interval: tuple[float, float]
    p: float
    counts_seeds: bool
    """False if a row has one seed; only the examples' noise is then counted."""


def contrast(families: Sequence[Family], examples: int) -> Difference:
    """Test a weighted sum of rows' means against zero. The families are independent."""
    terms = [term for family in families for term in family]
    delta = sum(weight * float(row.observed.mean()) for weight, row in terms)
    rounding = ROUNDING * min(1.0, max(float(abs(row.observed).max()) for _, row in terms) or 1)
    delta = delta if abs(delta) > rounding else 0.0
    counts_seeds = all(len(row.first_seeds) > 1 or row.is_fixed for _, row in terms)
    noises = _seed_noises(families) if counts_seeds else []
    error = _Error.of(_example_variance(families), noises, examples)
    if error.size < rounding:  # every example differs alike, and the sign test is what is left
        p = 2.0 ** (1 - examples) if delta else 1.0
        return Difference(delta, (delta, delta), p, counts_seeds)
    reach = error.reach(1 - CONFIDENCE)
    return Difference(delta, (delta - reach, delta + reach), error.p(delta), counts_seeds)


def expected_half_width(families: Sequence[Family], examples: int, seeds: int) -> float:
    """Predict the interval's half-width once each row has that many seeds."""
    now = _seed_noises(families)
    then = [noise.scaled(min(1.0, (noise.freedom + 1) / seeds)) for noise in now]
    twice_now, twice_then = (sum(noise.counted_twice for noise in each) for each in (now, then))
    of_examples = _example_variance(families)
    if twice_now:  # more seeds average out that part of the examples' noise
        of_examples -= min(twice_now, of_examples) * (1 - twice_then / twice_now)
    error = _Error.of(of_examples, then, examples)
    return error.reach(1 - CONFIDENCE) if error.size >= ROUNDING else 0.0


def _seed_noises(families: Sequence[Family]) -> list[SeedNoise]:
    return [seed_noise(family) for family in families if not family[0][1].is_fixed]


def _example_variance(families: Sequence[Family]) -> float:
    means = [weight * row.resampled.mean(0) for family in families for weight, row in family]
    return float(np.sum(means, axis=0).var(ddof=1))


@dataclass(frozen=True)
class _Error:
    """A standard error, with the t distributions whose mean quantile is its critical value."""

    size: float
    freedoms: Sequence[float]
    weights: Sequence[float]

    @classmethod
    def of(cls, of_examples: float, noises: Sequence[SeedNoise], examples: int) -> "_Error":
        is_small = 1 < examples < MANY_EXAMPLES
        bessel = examples / (examples - 1) if is_small else 1.0
        of_seeds = sum(noise.variance for noise in noises)
        twice = bessel * sum(noise.counted_twice for noise in noises)
        variance = bessel * of_examples + max(0.0, of_seeds - twice)
        parts = [*(noise.variance for noise in noises), max(0.0, variance - of_seeds)]
        freedoms = [*(noise.freedom for noise in noises), examples - 1 if is_small else math.inf]
        if len({noise.freedom for noise in noises}) > 1:
            # Cochran and Cox's rule, since Satterthwaite's fails for unequal numbers of seeds.
            return cls(math.sqrt(variance), freedoms, parts)
        spread = sum(part**2 / freedom for part, freedom in zip(parts, freedoms, strict=True))
        # No estimate from two or more seeds has less than one degree of freedom.
        freedom = max(1.0, variance**2 / spread) if spread else math.inf
        return cls(math.sqrt(variance), [freedom], [1.0])

    def reach(self, alpha: float) -> float:
        """Return the smallest difference that is significant at that level."""
        from scipy.special import stdtrit  # slow to import, and `train` does not need it

        quantiles = -stdtrit(np.array(self.freedoms, float), alpha / 2)
        return self.size * float(np.average(quantiles, weights=self.weights))

    def p(self, delta: float) -> float:
        """Return the level at which that difference is just significant."""
        from scipy.special import stdtr

        tails = 2 * stdtr(np.array(self.freedoms, float), -abs(delta) / self.size)
        low, high = max(float(tails.min()), 1e-100), float(tails.max())
        while high > low * (1 + ROUNDING):
            middle = math.sqrt(low * high)
            low, high = (middle, high) if self.reach(middle) > abs(delta) else (low, middle)
        return high
