"""Lines of output with their references, and the results of those that no run made."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ablatory.analysis.table import Replicate, Row
from ablatory.engine.result import Result
from ablatory.files import digest
from ablatory.metrics.base import Lines, Metric, References
from ablatory.metrics.output_faults import find_faults
from ablatory.text.settings import POINT_TASKS
from ablatory.text.words import source_length


class HeldOut(NamedTuple):
    sources: Lines
    """Empty if they are not known."""
    references: References

    def is_that_of(self, result: Result) -> bool:
        """Say whether a result has these references, and these sources if it knows its own."""
        same_sources = result.test_inputs in (None, digest(self.sources))
        return same_sources and result.test_set == digest(self.references)


class Text(NamedTuple):
    test: HeldOut
    outputs: Lines


def result_of(outputs: Lines, test: HeldOut, metrics: Mapping[str, Metric], task: str) -> Result:
    """Score the outputs. Without sources, the lengths are those of the references."""
    measured = {
        name: each(outputs, test.references, test.sources) for name, each in metrics.items()
    }
    lengths = [source_length(line or "", task) for line in test.sources or test.references[0]]
    return Result(measured, digest(outputs), digest(test.references), lengths=np.array(lengths))


def row_of(
    label: str, seeds: Sequence[Lines], test: HeldOut, metrics: Mapping[str, Metric], task: str
) -> Row:
    """Score files of outputs, one for each seed."""
    replicates = []
    for seed, outputs in enumerate(seeds, 1):
        result = result_of(outputs, test, metrics, task)
        if task not in POINT_TASKS:
            result = replace(result, faults=find_faults(outputs, test.references[0]))
        text = partial(Text, test, outputs)
        replicates.append(Replicate(result.own_id, seed, result=result, text=text))
    return Row(label, replicates)
