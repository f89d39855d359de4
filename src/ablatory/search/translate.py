from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ablatory.corpora.batches import cut_by_tokens
from ablatory.corpora.symbols import Tokens
from ablatory.models import Seq2Seq
from ablatory.models.batching import pad


class Search(Protocol):
    def __call__(self, model: Seq2Seq, source: Tensor, max_length: int) -> list[list[int]]:
        """For each row of the padded source, at most `max_length` tokens, without the end token."""


@torch.inference_mode()
def translate(
    model: Seq2Seq, search: Search, sources: Sequence[Tokens], max_length: int, batch_tokens: int
) -> list[list[int]]:
    """One output for each source, in the sources' order. An empty source gives an empty output."""
    lengths = np.array([len(source) for source in sources], dtype=np.int64)
    order = np.argsort(lengths, kind="stable")
    order = order[lengths[order] > 1]
    outputs: list[list[int]] = [[] for _ in sources]
    for span in cut_by_tokens(lengths[order], batch_tokens):
        rows = order[span]
        found = search(model, pad([sources[row] for row in rows]).to(model.device), max_length)
        for row, tokens in zip(rows, found, strict=True):
            outputs[row] = tokens
    return outputs
