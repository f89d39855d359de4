"""The one metric that asks the model, rather than reading its outputs."""

from collections.abc import Sequence

import numpy as np

from ablatory.errors import InputError
from ablatory.measurement import Array, Measurement, mean
from ablatory.metrics.base import Lines, Metric, References


def perplexity(sums: Array) -> Array:
    return np.exp(mean(sums))


class Perplexity(Metric):
    """The perplexity of the first references, per model token, the end token included."""

    lower_is_better = True

    def measure(self, hypotheses: Lines, references: References) -> Measurement:
        raise InputError("ppl needs the model; add it to the `metrics` of `train` or `study`")

    @staticmethod
    def of(losses: Sequence[Sequence[float]], vocabulary: str) -> Measurement:
        """Take each sentence's summed loss and its tokens. Only one vocabulary's scores compare."""
        return Measurement(np.array(losses), perplexity, f"per token|vocabulary:{vocabulary}", True)
