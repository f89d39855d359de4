"""Whether rows differ by more than their seeds and their test examples explain.

The test is a t test whose variance has a part for the examples and a part for the seeds.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ablatory.measurement import Array

CONFIDENCE = 0.95
ROUNDING = 1e-10
MANY_EXAMPLES = 100
"""From this size on, the bootstrap's variance is as good as exact."""
PERMUTATIONS = 2000


@dataclass(frozen=True)
class Scores:
    """One row's scores on the whole test set."""

    observed: Array  # (seeds,)
    resampled: Array  # (seeds, resamples)
    seeds: Sequence[int | None]
    """The seed of each score, or one None where no other score could have come."""
    added: Collection[int | None] = ()
    """The seeds that were run because of the others' spread."""

    @property
    def is_fixed(self) -> bool:
        return list(self.seeds) == [None]

    @property
    def first_seeds(self) -> list[int | None]:
        return [seed for seed in self.seeds if seed not in self.added]


Family = Sequence[tuple[float, Scores]]
"""Weighted rows that share each seed's luck, since they share its trained model."""


@dataclass(frozen=True)
class SeedNoise:
    variance: float
    counted_twice: float
    """The part of that variance which resampling the examples also finds."""
    freedom: int

    def scaled(self, by: float) -> "SeedNoise":
        return replace(self, variance=by * self.variance, counted_twice=by * self.counted_twice)


def seed_noise(family: Family) -> SeedNoise:
    """Estimate the variance of the weighted sum of the rows' means, pairing them by seed.

    The spread is that of the first seeds alone (Stein 1945). Seeds are added where it looks large,
    so the spread of them all would be too small.
    """
    firsts = [row.first_seeds for _, row in family]
    seeds = list(dict.fromkeys(seed for own in firsts for seed in own))
    # (rows, seeds, 1 + resamples), with zeros where a row lacks the seed
    apart = np.zeros((len(family), len(seeds), 1 + family[0][1].resampled.shape[1]))
    for place, ((weight, row), own) in enumerate(zip(family, firsts, strict=True)):
        scores = np.column_stack([row.observed, row.resampled])[list(map(row.seeds.index, own))]
        scale = weight / (len(own) * (len(own) - 1)) ** 0.5
        apart[place, list(map(seeds.index, own))] = scale * (scores - scores.mean(0))
    observed, resampled = apart[..., 0], apart[..., 1:]
    centred = (resampled - resampled.mean(2, keepdims=True)).reshape(len(family), -1)
    before, now = _shared(firsts), _shared([row.seeds for _, row in family])
    narrowing = np.divide(now, before, out=np.zeros_like(now), where=before > 0)
    return SeedNoise(
        variance=max(0.0, float((narrowing * (observed @ observed.T)).sum())),
        counted_twice=float((narrowing * (centred @ centred.T)).sum()) / (resampled.shape[2] - 1),
        freedom=min(map(len, firsts)) - 1,
    )


def _shared(seeds: Sequence[Collection[int | None]]) -> Array:
    """(rows, rows): what one seed's covariance is multiplied by in that of two rows' means."""
    return np.array([[len({*a} & {*b}) / (len(a) * len(b)) for b in seeds] for a in seeds])


@dataclass(frozen=True)
class Difference:
    delta: float
    interval: tuple[float, float]
    p: float
    counts_seeds: bool
    """False if a row has one seed; only the examples' noise is then counted."""
    p_within: float | None = None
    """The larger p of the two one-sided tests against a margin, if there is one."""


def leftover_noise(rows: Sequence[Scores], effects: Array) -> SeedNoise:
    """Estimate an effect's seed noise in a two-level design that has one run of each row.

    `effects` are the (factors, rows) weights. The contrasts that they leave over hold noise and
    any interactions, so the estimate errs on the large side.
    """
    fitted = np.vstack([np.ones(len(rows)), effects])
    spare = np.linalg.svd(fitted)[2][len(fitted) :] * np.linalg.norm(effects[0])
    observed = spare @ np.array([row.observed.mean() for row in rows])
    resampled = spare @ np.array([row.resampled.mean(0) for row in rows])
    twice = float(resampled.var(1, ddof=1).mean())
    return SeedNoise(float(np.square(observed).mean()), twice, len(spare))


def contrast(
    families: Sequence[Family],
    examples: int,
    margin: float | None = None,
    noise: SeedNoise | None = None,
) -> Difference:
    """Test a weighted sum of rows' means against zero. The families are independent.

    `noise` is that of the seeds, where it is known from elsewhere than the rows' own spread.
    """
    terms = [term for family in families for term in family]
    delta = sum(weight * float(row.observed.mean()) for weight, row in terms)
    rounding = ROUNDING * min(1.0, max(float(abs(row.observed).max()) for _, row in terms) or 1)
    delta = delta if abs(delta) > rounding else 0.0
    counts_seeds = all(len(row.first_seeds) > 1 or row.is_fixed for _, row in terms)
    noises = [noise] if noise else _seed_noises(families) if counts_seeds else []
    counts_seeds = counts_seeds or bool(noise)
    error = _Error.of(_example_variance(families), noises, examples)
    if error.size < rounding:  # every example differs alike, and the sign test is what is left
        p = 2.0 ** (1 - examples) if delta else 1.0
        return Difference(delta, (delta, delta), p, counts_seeds)
    reach = error.reach(1 - CONFIDENCE)
    within = None
    if margin:  # the test against the nearer end has the larger p
        tail = error.p(margin - abs(delta)) / 2
        within = tail if abs(delta) < margin else 1 - tail
    return Difference(delta, (delta - reach, delta + reach), error.p(delta), counts_seeds, within)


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


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given."""
    adjusted, floor = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted


def association_p(values: Sequence[Any], places: Sequence[float], is_number: bool) -> float:
    """Return the chance that shuffled places would follow the values as closely as these do.

    Numbers are fitted by a parabola in their ranks, and other values by a mean for each.
    """
    outcome = _ranks(places)
    if is_number:
        design = np.vander(_ranks(values), 3)
    else:
        design = np.array([[x == level for level in dict.fromkeys(values)] for x in values], float)
    fitting = design @ np.linalg.pinv(design)
    draws = np.random.RandomState(0)
    outcomes = np.array([outcome, *(draws.permutation(outcome) for _ in range(PERMUTATIONS))])
    explained = np.square(outcomes @ fitting).sum(1)
    return float(np.mean(explained >= explained[0] - 1e-9))


def _ranks(values: Sequence[float]) -> Array:
    """Return ranks between -0.5 and 0.5, of which ties share the mean."""
    ordered = np.sort(values)
    below, up_to = np.searchsorted(ordered, values), np.searchsorted(ordered, values, "right")
    return (below + up_to) / (2 * len(values)) - 0.5
