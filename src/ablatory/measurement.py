"""One metric of one run, in a form that can be stored and resampled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NotRequired, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Formula = Callable[[Array], Array]
"""From summed statistics to a score, (..., statistics) -> (...). It is stored by its name."""

RESAMPLES = 2000
CELLS_AT_ONCE = 2**21
MOST_KEPT_AS_FLOATS = 5000
"""More examples are counted in bytes, which have to be converted for each score."""


def mean(sums: Array) -> Array:
    """Divide a total by a count."""
    return ratio(sums[..., 0], sums[..., 1])


def number(sums: Array) -> Array:
    """Return a score that was not measured example by example."""
    return sums[..., 0]


def ratio(above: Array, below: Array) -> Array:
    found: Array = np.divide(above, below, out=np.zeros(np.shape(above)), where=below > 0)
    return found


FORMULAS: Mapping[str, Formula] = {"mean": mean, "number": number}


@dataclass(frozen=True)
class Measurement:
    """A metric as one number, or as statistics that add up over the examples of a split."""

    statistics: Array  # (examples, statistics)
    formula: Formula
    signature: str
    """How it was measured, with any scorer's version after `|version:`."""
    lower_is_better: bool | None = False
    """None leaves the direction to the metric's name, or to the study."""

    @classmethod
    def of(cls, values: float | Sequence[float] | Array) -> Self:
        """Take one number, or a value for each example, whose mean is the score."""
        if not (found := np.asarray(values, dtype=float)).ndim:
            return cls(found.reshape(1, 1), number, "one number", None)
        statistics = np.column_stack([found, np.ones_like(found)])
        return cls(statistics, mean, f"mean of {len(found)} examples", None)

    @property
    def method(self) -> str:
        """The signature without the scorer's version. Scores compare if their methods agree."""
        return self.signature.partition("|version:")[0]

    @property
    def version(self) -> str:
        return self.signature.partition("|version:")[2]

    @property
    def examples(self) -> int | None:
        """How many examples it has statistics for; None if it is one number."""
        return None if self.formula is number else len(self.statistics)

    @cached_property
    def score(self) -> float:
        return float(self.formula(self.statistics.sum(0)))

    def resampled(self, counts: Array) -> Array:
        """Return a score for each row of (resamples, examples) counts."""
        return self.formula(counts @ self.statistics)

    @cached_property
    def bootstrap(self) -> Array:
        """The score on each resample of the examples. All runs share those resamples."""
        counts = _counts(len(self.statistics))
        rows = max(1, CELLS_AT_ONCE // len(self.statistics))
        parts = (counts[start : start + rows] for start in range(0, RESAMPLES, rows))
        return np.concatenate([self.resampled(x.astype(float, copy=False)) for x in parts])

    def influences(self) -> Array:
        """Return for each example how much higher the score is with it than without it."""
        return self.score - self.formula(self.statistics.sum(0) - self.statistics)


@lru_cache(maxsize=3)
def _counts(examples: int) -> NDArray[np.number]:
    """Return how often each example is drawn, as (resamples, examples)."""
    draws = np.random.RandomState(0)  # unlike Generator's, its stream is frozen
    kind = float if examples <= MOST_KEPT_AS_FLOATS else np.uint8
    counts = np.empty((RESAMPLES, examples), kind)
    for row in counts:
        row[:] = np.bincount(draws.randint(examples, size=examples), minlength=examples)
    return counts


Point = dict[str, float]
"""A moment of training: its `update`, and metrics under keys such as `valid/loss`."""


class Progress(TypedDict):
    """How far a running step has come."""

    update: int
    total: int | None
    pace: float
    """Seconds for each update."""
    curve: NotRequired[list[Point]]
