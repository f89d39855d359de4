"""The layers of a Transformer."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn

from ablatory.nn.attention import BRANCH_GAIN, Attention, KeyValues, linear
from ablatory.nn.dropout import Dropout
from ablatory.nn.shape import Shape


class Residual(nn.Module):
    """The connection around a sublayer, normalised before the sublayer or after the sum."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.before = nn.LayerNorm(shape.width) if shape.norm == "pre" else nn.Identity()
        self.after = nn.LayerNorm(shape.width) if shape.norm == "post" else nn.Identity()
        self.dropout = Dropout(shape.dropout)

    def forward(self, states: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        return self.after(self.dropout(sublayer(self.before(states)), residual=states))


def final_norm(shape: Shape) -> nn.Module:
    """What ends a stack: a post-norm layer has normalised its output already."""
    return nn.LayerNorm(shape.width) if shape.norm == "pre" else nn.Identity()


def feed_forward(shape: Shape) -> nn.Module:
    return nn.Sequential(
        linear(shape.width, shape.ffn), nn.ReLU(), linear(shape.ffn, shape.width, BRANCH_GAIN)
    )


class EncoderLayer(nn.Module):
    def __init__(self, shape: Shape, attention: Attention) -> None:
        super().__init__()
        self.attention, self.around_attention = attention, Residual(shape)
        self.feed_forward, self.around_feed_forward = feed_forward(shape), Residual(shape)

    def forward(self, states: Tensor, steps: Tensor, mask: Tensor) -> Tensor:
        states = self.around_attention(
            states, lambda x: self.attention(x, steps, self.attention.read(x, steps), mask)
        )
        return self.around_feed_forward(states, self.feed_forward)


@dataclass
class LayerCache:
    """What one decoder layer has read of the source, and of the target so far."""

    source: KeyValues
    target: KeyValues | None = None

    def extend(self, latest: KeyValues) -> KeyValues:
        self.target = latest.after(self.target)
        return self.target

    def select(self, rows: Tensor) -> "LayerCache":
        return LayerCache(self.source.select(rows), self.target and self.target.select(rows))


class DecoderLayer(nn.Module):
    def __init__(self, shape: Shape, attention: Attention, cross_attention: Attention) -> None:
        super().__init__()
        self.attention, self.around_attention = attention, Residual(shape)
        self.cross_attention, self.around_cross_attention = cross_attention, Residual(shape)
        self.feed_forward, self.around_feed_forward = feed_forward(shape), Residual(shape)

    def forward(
        self,
        states: Tensor,
        steps: Tensor,
        cache: LayerCache,
        target_mask: Tensor | None,
        source_mask: Tensor,
    ) -> Tensor:
        def look_back(x: Tensor) -> Tensor:
            seen = cache.extend(self.attention.read(x, steps))
            return self.attention(x, steps, seen, target_mask)

        states = self.around_attention(states, look_back)
        states = self.around_cross_attention(
            states, lambda x: self.cross_attention(x, steps, cache.source, source_mask)
        )
        return self.around_feed_forward(states, self.feed_forward)
