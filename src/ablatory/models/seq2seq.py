from collections.abc import Callable
from typing import TypeVar, cast

import torch
from torch import nn

from ablatory.config.schema import Architecture
from ablatory.models.protocols import Batch, Decoder, Loss, Parts
from ablatory.nn import Shape
from ablatory.nn.embedding import Words

D = TypeVar("D")


class Seq2Seq(nn.Module):
    """Any encoder with any decoder."""

    def __init__(self, encoder: nn.Module, decoder: Decoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder

    def forward(self, batch: Batch, smoothing: float = 0.0) -> Loss:
        return self.decoder.loss(self.encoder(batch.source), batch, smoothing)

    def decoder_as(self, protocol: Callable[..., D]) -> D:
        if not isinstance(self.decoder, cast(type, protocol)):
            raise TypeError(f"{type(self.decoder).__name__} lacks a method of {protocol}")
        return cast(D, self.decoder)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


def build_model(architecture: Architecture, vocabulary: int) -> Seq2Seq:
    attention = architecture.attention
    shape = Shape(
        vocabulary=vocabulary,
        heads=attention.heads,
        kv_heads=attention.kv_heads or attention.heads,
        **architecture.model.model_dump(),
    )
    parts = Parts(
        shape,
        Words(shape),
        positions=lambda: architecture.positions.build(shape),
        score=lambda: attention.build(shape),
    )
    return Seq2Seq(architecture.encoder.build(parts), architecture.decoder.build(parts))
