from collections.abc import Callable
from dataclasses import dataclass, replace

from ablatory.nn import Positions, Score, Shape
from ablatory.nn.attention import Attention
from ablatory.nn.embedding import TokenEmbedding


@dataclass(frozen=True)
class Parts:
    """What an encoder or decoder is built from. Each method gives a new module."""

    shape: Shape
    words: TokenEmbedding
    """The embedding of this side's tokens."""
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
