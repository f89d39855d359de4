from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ablatory.corpora.batches import Integers, cut_by_tokens
from ablatory.corpora.symbols import Tokens
from ablatory.models import Seq2Seq
from ablatory.models.batching import pad
from ablatory.nn.kernels import kernels_for
from ablatory.team import ALONE, Team


class Search(Protocol):
    def __call__(self, model: Seq2Seq, source: Tensor, max_length: int) -> list[list[int]]:
        """For each row of the padded source, at most `max_length` tokens, without the end token."""


@torch.inference_mode()
def translate(
    model: Seq2Seq,
    search: Search,
    sources: Sequence[Tokens],
    max_length: int,
    batch_tokens: int | None = None,
    team: Team = ALONE,
) -> list[list[int]]:
    """One output for each source, in the sources' order. An empty source gives an empty output.

    A team shares out whole batches, so that its size changes no output.
    """

    def search_rows(rows: Integers) -> list[list[int]]:
        return search(model, pad([sources[row] for row in rows]).to(model.device), max_length)

    lengths = np.array([len(source) for source in sources], dtype=np.int64)
    order = np.argsort(lengths, kind="stable")
    order = order[lengths[order] > 1]
    outputs: list[list[int]] = [[] for _ in sources]
    budget = batch_tokens or kernels_for(model.device).tokens_per_search
    batches = [order[span] for span in cut_by_tokens(lengths[order], budget)]
    for rows, found in zip(batches, team.map(search_rows, batches), strict=True):
        for row, tokens in zip(rows, found, strict=True):
            outputs[row] = tokens
    return outputs
