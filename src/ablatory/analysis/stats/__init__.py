"""Whether two rows differ by more than their seeds and their test examples explain."""

from ablatory.analysis.stats.association import association_p
from ablatory.analysis.stats.difference import Difference, contrast, expected_half_width
from ablatory.analysis.stats.holm import holm
from ablatory.analysis.stats.seed_noise import Family, Scores

__all__ = [
    "Difference",
    "Family",
    "Scores",
    "association_p",
    "contrast",
    "expected_half_width",
    "holm",
]
