"""Whether two rows differ by more than their seeds and their test sentences explain."""

from ablatory.stats.association import association_p
from ablatory.stats.bootstrap import on_resamples
from ablatory.stats.difference import Difference, contrast, expected_half_width
from ablatory.stats.holm import holm
from ablatory.stats.seed_noise import Family, Scores

__all__ = [
    "Difference",
    "Family",
    "Scores",
    "association_p",
    "contrast",
    "expected_half_width",
    "holm",
    "on_resamples",
]
