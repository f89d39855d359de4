"""Scores as sums of per-sentence statistics, so that they can be stored and resampled."""

from ablatory.measurement import Measurement
from ablatory.metrics.base import Metric, SentenceMean
from ablatory.metrics.conventions import Conventions, conventions_for
from ablatory.metrics.geometry import Accuracy, Coverage, TourGap, TourLength, Validity
from ablatory.metrics.moses import CompoundBleu, DetokenisedBleu, TokenisedBleu
from ablatory.metrics.neural import BertScore, Command
from ablatory.metrics.perplexity import Perplexity
from ablatory.metrics.rouge import Rouge
from ablatory.metrics.translation import Bleu, Chrf, Ter

__all__ = [
    "Accuracy",
    "BertScore",
    "Bleu",
    "Chrf",
    "Command",
    "CompoundBleu",
    "Conventions",
    "Coverage",
    "DetokenisedBleu",
    "Measurement",
    "Metric",
    "Perplexity",
    "Rouge",
    "SentenceMean",
    "Ter",
    "TokenisedBleu",
    "TourGap",
    "TourLength",
    "Validity",
    "conventions_for",
]
