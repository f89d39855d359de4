from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ablatory.errors import InputError
from ablatory.metrics.conventions import Conventions
from ablatory.metrics.formulas import FORMULAS, Array

Lines = Sequence[str]


@dataclass(frozen=True)
class Measurement:
    """One metric on one system's outputs."""

    statistics: Array  # (sentences, statistics)
    formula: str
    signature: str

    @property
    def method(self) -> str:
        """The signature without the scorer's version. Scores compare if their methods agree."""
        return self.signature.partition("|version:")[0]

    @property
    def score(self) -> float:
        return float(FORMULAS[self.formula](self.statistics.sum(0)))

    def resampled(self, counts: Array) -> Array:
        """A score for each row of (resamples, sentences) counts."""
        return FORMULAS[self.formula](counts @ self.statistics)


class Metric(ABC):
    def __init__(self, conventions: Conventions) -> None:
        self.conventions = conventions

    def __call__(self, hypotheses: Lines, references: Sequence[Lines]) -> Measurement:
        """`references` has one or more whole translations of the test set."""
        for reference in references:
            if len(reference) != len(hypotheses):
                raise InputError(f"{len(hypotheses)} outputs, but {len(reference)} references")
        return self.measure(hypotheses, references)

    @abstractmethod
    def measure(self, hypotheses: Lines, references: Sequence[Lines]) -> Measurement: ...


class SentenceMean(Metric):
    """The base of a user's own metric: the mean of a score for each sentence."""

    @abstractmethod
    def sentence(self, hypothesis: str, references: Lines) -> float: ...

    def measure(self, hypotheses: Lines, references: Sequence[Lines]) -> Measurement:
        rows = zip(hypotheses, *references, strict=True)
        statistics = np.array([(self.sentence(row[0], row[1:]), 1) for row in rows], dtype=float)
        return Measurement(
            statistics, "mean", f"nrefs:{len(references)}|mean:{type(self).__name__}"
        )
