from functools import partial
from typing import Literal

from torch import Tensor, nn

from ablatory.models.embedding_stack import EmbeddingStack
from ablatory.models.parts import Parts
from ablatory.models.protocols import Memory
from ablatory.nn import Shape
from ablatory.nn.attention import padding_mask
from ablatory.nn.layers import EncoderLayer, Residual, final_norm, stack
from ablatory.nn.recurrence import Reading
from ablatory.text.symbols import PAD


class Layer(nn.Module):
    def __init__(self, shape: Shape, cell: str, bidirectional: bool) -> None:
        super().__init__()
        self.reading, self.around = Reading(cell, shape.width, bidirectional), Residual(shape)

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        return self.around(states, partial(self.reading, lengths=lengths))


class RecurrentEncoder(EmbeddingStack):
    """Its summary is its final state, at each sentence's true length."""

    def __init__(
        self,
        parts: Parts,
        cell: Literal["rnn", "lstm", "gru"],
        bidirectional: bool,
        self_attention: bool,
    ) -> None:
        super().__init__(parts)
        shape = parts.shape
        self.layers = stack(shape, shape.encoder_layers, lambda: Layer(shape, cell, bidirectional))
        self.top = EncoderLayer(shape, parts.attention(self.positions)) if self_attention else None
        self.norm = final_norm(shape)

    def forward(self, source: Tensor) -> Memory:
        (states, steps), padding = self.embed(source), source == PAD
        lengths = (~padding).sum(1)
        for layer in self.layers:
            states = layer(states, lengths)
        if self.top:
            states = self.top(states, steps, padding_mask(padding))
        states = self.norm(states)
        return Memory(states, padding, source, layer.reading.final(states, lengths))  # type: ignore[union-attr, operator]
