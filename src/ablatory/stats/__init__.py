"""Whether two rows differ by more than their seeds and their test sentences explain."""

from ablatory.stats.difference import Difference, Scores, contrast, difference, resample_counts
from ablatory.stats.holm import holm

__all__ = ["Difference", "Scores", "contrast", "difference", "holm", "resample_counts"]
