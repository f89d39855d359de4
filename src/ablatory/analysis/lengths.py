"""A metric on the test examples of each range of lengths."""

from itertools import pairwise
from statistics import fmean

import numpy as np

from ablatory.analysis.documents import LengthRange
from ablatory.analysis.table import Row


def quartiles(rows: list[Row]) -> list[int]:
    """Return the quartiles of the first row with lengths, as far as they leave some above."""
    for lengths in (x.lengths for row in rows for x in row.results if len(x.lengths)):
        limits = np.quantile(lengths, [0.25, 0.5, 0.75], method="lower").tolist()
        return sorted({int(limit) for limit in limits if 0 < limit < lengths.max()})
    return []


def by_length(row: Row, metric: str, limits: list[int]) -> list[LengthRange]:
    """Score each range. A limit is the greatest length in one, and the last range is open."""
    usable = [result for result in row.measured(metric) if len(result.lengths)]
    ranges: list[LengthRange] = []
    for above, most in pairwise([0, *limits, None]) if limits and usable else []:
        lengths = usable[0].lengths
        inside = (lengths > (above or -1)) & (lengths <= (most or np.inf))
        values = [float(x.measurements[metric].resampled(inside.astype(float))) for x in usable]
        ranges.append(
            {
                "words": _range(above or 0, most),
                "sentences": int(inside.sum()),
                "values": values if inside.any() else [],
                "mean": fmean(values) if inside.any() else None,
            }
        )
    return ranges


def _range(above: int, most: int | None) -> str:
    if most is None:
        return f"over {above}"
    return f"{above + 1}–{most}" if above + 1 < most else str(most)
