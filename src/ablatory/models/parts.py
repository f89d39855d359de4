"""What encoders and decoders are built from."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from ablatory.nn import Positions, Score, Shape
from ablatory.nn.attention import Attention
from ablatory.nn.embedding import TokenEmbedding
from ablatory.nn.layers import Dropout


@dataclass(frozen=True)
class Parts:
    """What an encoder or decoder is built from. Each method gives a new module."""

    shape: Shape
    words: TokenEmbedding
    """The embedding of this stack's own tokens: the source's or the target's."""
    source_words: TokenEmbedding
    build_positions: Callable[[Shape], Positions]
    build_score: Callable[[Shape], Score]
    cross_shape: Shape
    """The shape of a decoder's attention to the source."""

    def positions(self) -> Positions:
        return self.build_positions(self.shape)

    def score(self) -> Score:
        return self.build_score(self.shape)

    def attention(self, positions: Positions) -> Attention:
        return Attention(self.shape, self.score(), positions)

    def cross_attention(self) -> Attention:
        shape = self.cross_shape
        return Attention(shape, self.build_score(shape), Positions(shape), role="cross")

    def causal(self) -> "Parts":
        return replace(self, shape=self.shape.model_copy(update={"causal": True}))


class EmbeddingStack(nn.Module):
    """The base of a stack that begins with its tokens' embeddings and their positions."""

    def __init__(self, parts: Parts) -> None:
        super().__init__()
        self.words = parts.words
        self.positions = parts.positions()
        self.dropout = Dropout(parts.shape.dropout)

    def embed(self, tokens: Tensor, first: int = 0) -> tuple[Tensor, Tensor]:
        """The (batch, length, width) inputs, and the steps at which they stand."""
        steps = torch.arange(first, first + tokens.size(1), device=tokens.device)
        return self.dropout(self.positions.embed(self.words(tokens), tokens, steps)), steps
