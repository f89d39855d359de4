"""Whether a setting has anything to do with how trials rank, by a permutation test."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ablatory.measurement import Array

PERMUTATIONS = 2000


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
