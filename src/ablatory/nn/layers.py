"""The layers of a Transformer."""

from collections.abc import Callable
from typing import Self

from torch import Tensor, nn

from ablatory.nn.attention import Attention
from ablatory.nn.cache import LayerCache
from ablatory.nn.dropout import Dropout
from ablatory.nn.initial import branch_gain, linear
from ablatory.nn.kernels import compute_dtype
from ablatory.nn.shape import Shape

ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "silu": nn.SiLU, "tanh": nn.Tanh}


def stack(shape: Shape, depth: int, layer: Callable[[], nn.Module]) -> nn.ModuleList:
    return nn.ModuleList(
        [layer()] * depth if shape.shared_layers else (layer() for _ in range(depth))
    )


class Norm(nn.LayerNorm):
    """Layer normalisation. An output that only products read is cast for all of them at once."""

    def __init__(self, width: int, before_products: bool = False) -> None:
        super().__init__(width)
        self.before_products = before_products

    def forward(self, states: Tensor) -> Tensor:
        dtype = compute_dtype(self.weight) if self.before_products else self.weight.dtype
        return super().forward(states).to(dtype)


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
