"""What decoders that point at the source share: a body of any kind, and one head that points."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from ablatory.models.parts import Parts
from ablatory.models.sequential.base import SequentialDecoder
from ablatory.models.sequential.convolutional import ConvolutionalDecoder
from ablatory.models.sequential.recurrent import RecurrentDecoder
from ablatory.models.sequential.transformer import AutoregressiveDecoder
from ablatory.nn.initial import linear


def build_body(
    parts: Parts, body: Literal["transformer", "rnn", "lstm", "gru", "cnn"]
) -> SequentialDecoder[Any]:
    if body == "transformer":
        return AutoregressiveDecoder(parts)
    if body == "cnn":
        return ConvolutionalDecoder(parts, kernel=5)
    return RecurrentDecoder(parts, body, summary="first", context="concat", input_feeding=False)


class Pointing(nn.Module):
    def __init__(self, parts: Parts) -> None:
        super().__init__()
        shape = parts.cross_shape.model_copy(update={"heads": 1, "kv_heads": 1})
        self.score = parts.build_score(shape)
        self.query, self.key = (linear(shape.width, shape.key_width, 0.5**0.5) for _ in range(2))

    def forward(self, states: Tensor, keys: Tensor, padding: Tensor) -> Tensor:
        """(rows, length, source_length) logits, given `key` of the source's states."""
        scores = self.score(self.query(states)[:, None], keys[:, None])[:, 0].float()
        return scores.masked_fill(padding[:, None], -torch.inf)
