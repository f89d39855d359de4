"""Whether two rows differ by more than their seeds and their test sentences explain."""

from ablatory.stats.difference import Difference, Scores, difference, resample_counts
from ablatory.stats.holm import holm

__all__ = ["Difference", "Scores", "difference", "holm", "resample_counts"]
