"""The layers of a Transformer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.nn.attention import Attention, KeyValues
from ablatory.nn.kernels import compute_dtype
from ablatory.nn.shape import Shape

LEVELS = 2**16
SPARE_STEPS = 8


class Dropout(nn.Module):
    """Dropout that can add a residual in the same pass."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, states: Tensor, residual: Tensor | None = None) -> Tensor:
        if self.training and self.rate and states.is_cpu:
            mask = _mask(states.shape, self.rate)
            if residual is None:
                return states * mask.to(states.dtype)
            return torch.addcmul(residual, states, mask)
        if self.training and self.rate:
            states = F.dropout(states, self.rate)
        return states if residual is None else residual + states


def _mask(shape: torch.Size, rate: float) -> Tensor:
    """Draw 16 bits for each number, which is several times faster than `bernoulli_` on a CPU."""
    count, dropped = shape.numel(), min(round(rate * LEVELS), LEVELS - 1)
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-count // 4))
    kept = bits.view(np.uint16)[:count] >= dropped
    return torch.from_numpy(kept * np.float32(LEVELS / (LEVELS - dropped))).view(shape)


@dataclass
class LayerCache:
    """What one decoder layer has read of the source, and of the target so far."""

    source: KeyValues | None
    """None in a layer without cross-attention."""
    target: KeyValues | None = None
    _rooms: list[Tensor] = field(default_factory=list, init=False, repr=False)
    """The target's keys and values as (steps, rows, heads, width), with spare steps to fill."""

    def extend(self, latest: KeyValues) -> KeyValues:
        """Add the latest steps, and return all so far."""
        if self.target is None or torch.is_grad_enabled():
            self.target, self._rooms = latest.after(self.target), []
            return self.target
        start = self.target.keys.size(2)
        end = start + latest.keys.size(2)
        if not self._rooms or len(self._rooms[0]) < end:
            self._rooms = [_room(x, 2 * end + SPARE_STEPS) for x in _by_step(self.target)]
        for room, new in zip(self._rooms, _by_step(latest), strict=True):
            room[start:end] = new
        return self._fill_to(end)

    def select(self, rows: Tensor, same_sources: bool = False) -> "LayerCache":
        """Return the cache of those rows. With `same_sources`, each has the source that it had."""
        source = self.source
        chosen = LayerCache(source.select(rows) if source and not same_sources else source)
        if self.target is None or torch.is_grad_enabled():
            chosen.target = self.target and self.target.select(rows)
        else:
            length = self.target.keys.size(2)
            chosen._rooms = [_room(x, length + SPARE_STEPS, rows) for x in _by_step(self.target)]
            chosen._fill_to(length)
        return chosen

    def _fill_to(self, length: int) -> KeyValues:
        self.target = KeyValues(*(room[:length].permute(1, 2, 0, 3) for room in self._rooms))
        return self.target


def _by_step(seen: KeyValues) -> list[Tensor]:
    return [each.permute(2, 0, 1, 3) for each in (seen.keys, seen.values)]


def _room(past: Tensor, steps: int, rows: Tensor | None = None) -> Tensor:
    """Copy those rows of the past, or all, to the beginning of a tensor with that many steps."""
    room = past.new_empty(steps, past.size(1) if rows is None else len(rows), *past.shape[2:])
    if rows is None:
        room[: len(past)] = past
    else:
        torch.index_select(past.flatten(2), 1, rows, out=room[: len(past)].flatten(2))
    return room


def stack(shape: Shape, depth: int, layer: Callable[[], nn.Module]) -> nn.ModuleList:
    return nn.ModuleList(
        [layer()] * depth if shape.shared_layers else (layer() for _ in range(depth))
    )


def _norm_at(place: str, shape: Shape) -> nn.Module:
    norm: nn.Module = shape.norm_class.build(shape) if shape.norm == place else nn.Identity()
    return norm


class Residual(nn.Module):
    """The connection around a sublayer, normalised before the sublayer or after the sum."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.before, self.after = _norm_at("pre", shape), _norm_at("post", shape)
        self.dropout, self.connected = Dropout(shape.dropout), shape.residual

    def forward(self, states: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        inputs = self.before(states)
        if inputs is not states:  # only products read it, so it is cast once for all of them
            inputs = inputs.to(compute_dtype(inputs))
        output = sublayer(inputs)
        return self.after(self.dropout(output, residual=states if self.connected else None))


def final_norm(shape: Shape) -> nn.Module:
    """What ends a stack: a post-norm layer has normalised its output already."""
    return _norm_at("pre", shape)


class FeedForwardLayer(nn.Module):
    """The base of a layer that ends with the feed-forward sublayer, unless that is switched off."""

    def add_feed_forward(self, shape: Shape) -> Self:
        self.feed_forward: nn.Module | None = None
        if shape.feed_forward:
            self.feed_forward = shape.feed_forward_class.build(shape)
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
    def __init__(
        self, shape: Shape, attention: Attention, cross_attention: Attention | None
    ) -> None:
        super().__init__()
        self.attention, self.around_attention = attention, Residual(shape)
        self.cross_attention = cross_attention
        if cross_attention:
            self.around_cross_attention = Residual(shape)
        self.add_feed_forward(shape)

    def forward(
        self,
        states: Tensor,
        steps: Tensor,
        cache: LayerCache,
        target_mask: Tensor | None,
        source_mask: Tensor | None = None,
    ) -> Tensor:
        def look_back(x: Tensor) -> Tensor:
            seen = cache.extend(self.attention.read(x, steps))
            return self.attention(x, steps, seen, target_mask)

        states = self.around_attention(states, look_back)
        if attend := self.cross_attention:
            states = self.around_cross_attention(
                states, lambda x: attend(x, steps, cache.source, source_mask)
            )
        return self.finish(states)
