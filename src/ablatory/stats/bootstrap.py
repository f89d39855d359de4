"""The resamples of the test sentences, which are the same for every run."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

RESAMPLES = 2000
CELLS_AT_ONCE = 2**21
MOST_KEPT_AS_FLOATS = 5000
"""More sentences are counted in bytes, which have to be converted for each score."""


def on_resamples(score: Callable[[Array], Array], sentences: int) -> Array:
    """Return a score for each resample. `score` takes (resamples, sentences) counts."""
    counts, rows = _counts(sentences), max(1, CELLS_AT_ONCE // sentences)
    parts = (counts[start : start + rows] for start in range(0, RESAMPLES, rows))
    return np.concatenate([score(part.astype(float, copy=False)) for part in parts])


@lru_cache(maxsize=3)
def _counts(sentences: int) -> NDArray[np.number]:
    """(resamples, sentences): how often each sentence is drawn."""
    draws = np.random.RandomState(0)  # unlike Generator's, its stream is frozen
    kind = float if sentences <= MOST_KEPT_AS_FLOATS else np.uint8
    counts = np.empty((RESAMPLES, sentences), kind)
    for row in counts:
        row[:] = np.bincount(draws.randint(sentences, size=sentences), minlength=sentences)
    return counts
