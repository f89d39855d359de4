"""Points drawn evenly from the unit square, with exact answers."""

from functools import cache

import numpy as np

from ablatory.files import digest
from ablatory.text.parallel import Content, Pair, Split
from ablatory.text.settings import SPLITS

VERSION = 1
"""Raise it when the instances change."""
HELD_OUT = {"valid": 1000, "test": 2000}


def generated_split(task: str, sizes: list[int], pairs: int, split: str) -> Split:
    """It counts by its recipe, so that planning a run need not solve every instance."""
    recipe = (task, sizes[0], sizes[-1], HELD_OUT.get(split, pairs), split)
    found = Split(f"the generated {split} split", lambda: iter(_instances(*recipe)))
    found.content = Content(recipe[3], digest([VERSION, recipe]), digest([VERSION, recipe]))
    return found


@cache
def _instances(task: str, fewest: int, most: int, count: int, split: str) -> list[Pair]:
    from ablatory.text.points import solvers  # SciPy is slow to import

    draws = np.random.default_rng([SPLITS.index(split), fewest, most])
    sizes = draws.integers(fewest, most + 1, count)
    pairs: list[Pair] = [("", "")] * count
    for size in np.unique(sizes):
        rows = np.flatnonzero(sizes == size)
        instances = draws.random((len(rows), size, 2)).round(8)
        answers = getattr(solvers, task)(instances)
        for row, points, answer in zip(rows, instances, answers, strict=True):
            source = " ".join(f"{x:.8f}" for x in points.flatten().tolist())
            pairs[row] = source, " ".join(str(number + 1) for number in answer)
    return pairs
