"""The encoders: a Transformer, RNNs, a CNN and a bag of words."""

from functools import partial
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.config.settings import Count
from ablatory.models.parts import EmbeddingStack, Parts
from ablatory.models.protocols import Memory
from ablatory.nn import Shape
from ablatory.nn.attention import padding_mask
from ablatory.nn.convolution import GatedConvolution
from ablatory.nn.layers import EncoderLayer, FeedForwardLayer, Residual, final_norm, stack
from ablatory.nn.recurrence import Reading
from ablatory.text.symbols import PAD


class TransformerEncoder(EmbeddingStack):
    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        shape = parts.shape
        self.layers = stack(
            shape,
            shape.encoder_layers,
            lambda: EncoderLayer(shape, parts.attention(self.positions)),
        )
        self.norm = final_norm(shape)

    def forward(self, source: Tensor) -> Memory:
        (states, steps), padding = self.embed(source), source == PAD
        mask = padding_mask(padding)
        for layer in self.layers:
            states = layer(states, steps, mask)
        return Memory(self.norm(states), padding, source)


class RecurrentLayer(nn.Module):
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
        self.layers = stack(
            shape, shape.encoder_layers, lambda: RecurrentLayer(shape, cell, bidirectional)
        )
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


class ConvolutionalLayer(nn.Module):
    def __init__(self, shape: Shape, kernel: int) -> None:
        super().__init__()
        self.convolve, self.around = GatedConvolution(shape.width, kernel), Residual(shape)
        self.margins = (0, 0, (kernel - 1) // 2, kernel // 2)

    def forward(self, states: Tensor, padding: Tensor) -> Tensor:
        def convolve(x: Tensor) -> Tensor:
            return self.convolve(F.pad(x.masked_fill(padding[..., None], 0), self.margins))

        return self.around(states, convolve)


class ConvolutionalEncoder(EmbeddingStack):
    """Gehring et al. 2017: gated convolutions over a window around each token."""

    def __init__(self, parts: Parts, kernel: Count) -> None:
        super().__init__(parts)
        self.layers = stack(
            parts.shape, parts.shape.encoder_layers, lambda: ConvolutionalLayer(parts.shape, kernel)
        )
        self.norm = final_norm(parts.shape)

    def forward(self, source: Tensor) -> Memory:
        (states, _), padding = self.embed(source), source == PAD
        for layer in self.layers:
            states = layer(states, padding)
        return Memory(self.norm(states), padding, source)


class BagEncoder(EmbeddingStack):
    """Feed-forward layers over the source's embeddings, averaged or concatenated.

    A token's state is its own embedding with that summary, so there is something to attend to.
    """

    def __init__(self, parts: Parts, pooling: Literal["mean", "concat"], max_length: Count) -> None:
        super().__init__(parts)
        shape = parts.shape
        # The matrix that takes concatenated embeddings, as one block for each position.
        blocks = (max_length, shape.width, shape.width)
        self.blocks = (
            nn.Parameter(torch.randn(blocks) / shape.width) if pooling == "concat" else None
        )
        self.layers = stack(
            shape, shape.encoder_layers, lambda: FeedForwardLayer().add_feed_forward(shape)
        )
        self.norm = final_norm(shape)

    def forward(self, source: Tensor) -> Memory:
        (embedded, _), padding = self.embed(source), source == PAD
        real = embedded.masked_fill(padding[..., None], 0)
        if self.blocks is None:
            summary = real.sum(1) / (~padding).sum(1, keepdim=True)
        else:
            summary = real.flatten(1) @ self.blocks[: source.size(1)].flatten(0, 1)
        for layer in self.layers:
            summary = layer.finish(summary)  # type: ignore[operator]
        states = self.norm(embedded + summary[:, None])
        return Memory(states, padding, source, self.norm(summary))
