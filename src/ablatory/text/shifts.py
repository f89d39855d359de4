"""Whether the sides look shifted against each other. A long sentence has a long translation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

WINDOW, SMALLEST_WINDOW = 100, 20  # pairs
MOST_WINDOWS, MOST_SEARCHED = 5000, 200
WIDESPREAD = 0.02  # of the windows
SPREAD = 0.25
"""Lengths must vary this much, in logarithms, to tell anything."""
UNRELATED, RELATED = 0.3, 0.75  # correlations


@dataclass(frozen=True)
class Shift:
    pair: int
    """Where it starts, roughly, counted from 1."""
    offset: int | None
    """How far behind its source a target stands; None if no offset within reach explains it."""
    is_widespread: bool = True
    """Whether it is more than one of the short stretches that large corpora have."""

    def __str__(self) -> str:
        sign = "the lengths of sources and targets have nothing to do with each other"
        if self.offset:
            way = "later" if self.offset > 0 else "earlier"
            sign = f"each source's length fits the target {abs(self.offset)} {way}"
        return f"from about pair {self.pair:,}, {sign}"


def find_shift(sources: NDArray[np.int32], targets: NDArray[np.int32]) -> Shift | None:
    """Look for a shift in the sentences' lengths in characters."""
    size = min(WINDOW, max(SMALLEST_WINDOW, len(sources) // 4))
    starts = [*range(0, len(sources) - size, size), len(sources) - size]
    starts = starts[:: 1 + len(starts) // MOST_WINDOWS] if len(sources) >= SMALLEST_WINDOW else []
    found = {start: _correlation(sources, targets, start, size, 0) for start in starts}
    judged = {start: each for start, each in found.items() if each is not None}
    unrelated = [start for start, each in judged.items() if each < UNRELATED]
    for start in unrelated[:: 1 + len(unrelated) // MOST_SEARCHED]:
        for offset in sorted(range(-size // 2, size // 2 + 1), key=abs)[1:]:
            if (_correlation(sources, targets, start, size, offset) or 0) > RELATED:
                return Shift(start + 1, offset, len(unrelated) >= WIDESPREAD * len(judged))
    # One such window is noise in a large corpus; a shift lasts to the end.
    if unrelated and size * len(unrelated) >= WINDOW and 4 * len(unrelated) >= len(judged):
        return Shift(unrelated[0] + 1, None)
    return None


def _correlation(
    sources: NDArray[np.int32], targets: NDArray[np.int32], start: int, size: int, offset: int
) -> float | None:
    rows = np.arange(max(start, -offset), min(start + size, len(sources) - offset))
    lengths = np.log1p([sources[rows], targets[rows + offset]])
    if len(rows) < 0.75 * size or lengths.std(1).min() < SPREAD:
        return None
    return float(np.corrcoef(lengths)[0, 1])
