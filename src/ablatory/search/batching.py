"""Running a model over many sentences within a budget of memory."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from ablatory.machine.memory import Halving
from ablatory.process_group import ALONE, ProcessGroup
from ablatory.text.batches import cut_by_padded_tokens

Result = TypeVar("Result")


def in_batches(
    run: Callable[[Sequence[int]], list[Result]],
    lengths: dict[int, int],
    budget: int,
    team: ProcessGroup = ALONE,
) -> dict[int, Result]:
    """Return what `run` gives for each row of `lengths`, in batches of `budget` padded tokens.

    A team shares out whole batches, so that its size changes no result.
    """
    order = sorted(lengths, key=lengths.__getitem__)
    rising, halving = np.array([lengths[row] for row in order], dtype=np.int64), Halving()
    batches = [order[span] for span in cut_by_padded_tokens(rising, budget)]
    found = team.map(lambda rows: halving(run, rows, lengths[rows[-1]]), batches)
    return dict(zip(order, chain(*found), strict=True))
