"""The layers of a Transformer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from torch import Tensor, nn

from ablatory.nn.attention import Attention, KeyValues
from ablatory.nn.dropout import Dropout
from ablatory.nn.initial import branch_gain, linear
from ablatory.nn.norm import Norm
from ablatory.nn.shape import Shape

ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "silu": nn.SiLU, "tanh": nn.Tanh}


def stack(shape: Shape, depth: int, layer: Callable[[], nn.Module]) -> nn.ModuleList:
    return nn.ModuleList(
        [layer()] * depth if shape.shared_layers else (layer() for _ in range(depth))
    )


class Residual(nn.Module):
    """The connection around a sublayer, normalised before the sublayer or after the sum."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.before = Norm(shape.width, True) if shape.norm == "pre" else nn.Identity()
        self.after = Norm(shape.width) if shape.norm == "post" else nn.Identity()
        self.dropout, self.connected = Dropout(shape.dropout), shape.residual

    def forward(self, states: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        output = sublayer(self.before(states))
        return self.after(self.dropout(output, residual=states if self.connected else None))


Sublayers = list[tuple[Residual, nn.Module]]
"""What a layer's `forward` goes through, in order, for `nn.direct`."""


def final_norm(shape: Shape) -> nn.Module:
    """What ends a stack: a post-norm layer has normalised its output already."""
    return Norm(shape.width) if shape.norm == "pre" else nn.Identity()


class FeedForwardLayer(nn.Module):
    """The base of a layer that ends with the feed-forward sublayer, unless that is switched off."""

    def add_feed_forward(self, shape: Shape) -> Self:
        self.feed_forward: nn.Module | None = None
        if shape.feed_forward:
            self.feed_forward = nn.Sequential(
                linear(shape.width, shape.ffn),
                ACTIVATIONS[shape.activation](),
                linear(shape.ffn, shape.width, branch_gain(shape)),
            )
            self.around_feed_forward = Residual(shape)
        return self

    def finish(self, states: Tensor) -> Tensor:
        if self.feed_forward is None:
            return states
        return self.around_feed_forward(states, self.feed_forward)

    def last_sublayers(self) -> Sublayers:
        return [(self.around_feed_forward, self.feed_forward)] if self.feed_forward else []


class EncoderLayer(FeedForwardLayer):
    def __init__(self, shape: Shape, attention: Attention) -> None:
        super().__init__()
        self.attention, self.around_attention = attention, Residual(shape)
        self.add_feed_forward(shape)

    def forward(self, states: Tensor, steps: Tensor, mask: Tensor) -> Tensor:
        states = self.around_attention(
            states, lambda x: self.attention(x, steps, self.attention.read(x, steps), mask)
        )
        return self.finish(states)

    def sublayers(self) -> Sublayers:
        return [(self.around_attention, self.attention), *self.last_sublayers()]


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


class DecoderLayer(FeedForwardLayer):
    def __init__(self, shape: Shape, attention: Attention, cross_attention: Attention) -> None:
        super().__init__()
        self.attention, self.around_attention = attention, Residual(shape)
        self.cross_attention, self.around_cross_attention = cross_attention, Residual(shape)
        self.add_feed_forward(shape)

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
        return self.finish(states)

    def sublayers(self) -> Sublayers:
        return [
            (self.around_attention, self.attention),
            (self.around_cross_attention, self.cross_attention),
            *self.last_sublayers(),
        ]
