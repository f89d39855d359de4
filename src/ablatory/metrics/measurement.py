from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ablatory.errors import InputError
from ablatory.metrics.conventions import Conventions
from ablatory.metrics.formulas import FORMULAS, Array

Lines = Sequence[str]
References = Sequence[Sequence[str | None]]
"""One or more whole sets. After the first, a sentence may have None."""


@dataclass(frozen=True)
class Measurement:
    """One metric on one system's outputs."""

    statistics: Array  # (sentences, statistics)
    formula: str
    signature: str
    lower_is_better: bool = False

    @property
    def method(self) -> str:
        """The signature without the scorer's version. Scores compare if their methods agree."""
        return self.signature.partition("|version:")[0]

    @property
    def version(self) -> str:
        return self.signature.partition("|version:")[2]

    @property
    def score(self) -> float:
        return float(FORMULAS[self.formula](self.statistics.sum(0)))

    def resampled(self, counts: Array) -> Array:
        """A score for each row of (resamples, sentences) counts."""
        return FORMULAS[self.formula](counts @ self.statistics)

    def influences(self) -> Array:
        """For each sentence, how much higher the score is with it than without it."""
        return self.score - FORMULAS[self.formula](self.statistics.sum(0) - self.statistics)


class Metric(ABC):
    lower_is_better = False

    def __init__(self, conventions: Conventions) -> None:
        self.conventions = conventions

    def __call__(
        self, hypotheses: Lines, references: References, sources: Lines = ()
    ) -> Measurement:
        for reference in references:
            if len(reference) != len(hypotheses):
                raise InputError(f"{len(hypotheses)} outputs, but {len(reference)} references")
        measured = (
            self.measure_with_sources(hypotheses, references, sources)
            if sources
            else self.measure(hypotheses, references)
        )
        return replace(measured, lower_is_better=True) if self.lower_is_better else measured

    @abstractmethod
    def measure(self, hypotheses: Lines, references: References) -> Measurement: ...

    def measure_with_sources(
        self, hypotheses: Lines, references: References, sources: Lines
    ) -> Measurement:
        return self.measure(hypotheses, references)


class SentenceMean(Metric):
    """The base of a user's own metric: the mean of a score for each sentence.

    A subclass has `sentence`, or else `sentences` if it needs the sources or works in batches.
    """

    def sentence(self, hypothesis: str, references: Lines) -> float:
        raise InputError(f"the metric {type(self).__name__} needs `sentence` or `sentences`")

    def sentences(
        self, hypotheses: Lines, references: Sequence[Lines], sources: Lines
    ) -> Iterable[float]:
        """`references` has a list for each sentence. `sources` is empty if none are known."""
        return map(self.sentence, hypotheses, references)

    def method(self) -> str:
        return f"mean:{type(self).__name__}"

    def measure(self, hypotheses: Lines, references: References) -> Measurement:
        return self.measure_with_sources(hypotheses, references, ())

    def measure_with_sources(
        self, hypotheses: Lines, references: References, sources: Lines
    ) -> Measurement:
        given = [[x for x in row if x is not None] for row in zip(*references, strict=True)]
        scores = np.array(list(self.sentences(hypotheses, given, sources)), dtype=float)
        if scores.shape != (len(hypotheses),) or not np.isfinite(scores).all():
            raise InputError(f"{type(self).__name__} must give one finite score for each sentence")
        count = len(references) if all(len(row) == len(references) for row in given) else "var"
        statistics = np.stack([scores, np.ones_like(scores)], axis=1)
        return Measurement(statistics, "mean", f"nrefs:{count}|{self.method()}")
