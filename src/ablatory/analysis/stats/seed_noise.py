"""How much a weighted sum of rows varies from seed to seed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ablatory.measurement import Array


@dataclass(frozen=True)
class Scores:
    """One row's corpus-level scores."""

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
