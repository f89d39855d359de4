"""The resamples of the test sentences, which are the same for every run."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

RESAMPLES = 2000
CELLS_AT_ONCE = 2**21


def on_resamples(score: Callable[[Array], Array], sentences: int) -> Array:
    """Return a score for each resample. `score` takes (resamples, sentences) counts."""
    counts, rows = _counts(sentences), max(1, CELLS_AT_ONCE // sentences)
    parts = (counts[start : start + rows].astype(float) for start in range(0, RESAMPLES, rows))
    return np.concatenate(list(map(score, parts)))


@lru_cache(maxsize=3)
def _counts(sentences: int) -> NDArray[np.uint8]:
    """(resamples, sentences): how often each sentence is drawn."""
    draws = np.random.RandomState(0)  # unlike Generator's, its stream is frozen
    counts = np.empty((RESAMPLES, sentences), np.uint8)
    for row in counts:
        row[:] = np.bincount(draws.randint(sentences, size=sentences), minlength=sentences)
    return counts
