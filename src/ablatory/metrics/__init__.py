"""Scores as sums of per-sentence statistics, so that they can be stored and resampled."""

from ablatory.metrics.conventions import Conventions, conventions_for
from ablatory.metrics.measurement import Measurement, Metric, SentenceMean
from ablatory.metrics.translation import Bleu, Chrf, Ter

__all__ = [
    "Bleu",
    "Chrf",
    "Conventions",
    "Measurement",
    "Metric",
    "SentenceMean",
    "Ter",
    "conventions_for",
]
