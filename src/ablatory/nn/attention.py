"""Multi-head attention, with key and value heads that groups of query heads may share."""

from dataclasses import dataclass
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.nn.kernels import fuses_attention
from ablatory.nn.positions import Positions
from ablatory.nn.scores import Dot, Score
from ablatory.nn.shape import Shape, branch_gain, linear
from ablatory.nn.sublayers import RMSNorm
from ablatory.nn.watching import is_hooked, show_attention, watched


@dataclass(frozen=True)
class KeyValues:
    """What attention looks at: two tensors of (batch, kv_heads, length, their width)."""

    keys: Tensor
    values: Tensor

    def after(self, past: "KeyValues | None") -> "KeyValues":
        if past is None:
            return self
        return KeyValues(
            torch.cat([past.keys, self.keys], 2), torch.cat([past.values, self.values], 2)
        )

    def select(self, rows: Tensor) -> "KeyValues":
        return KeyValues(self.keys.index_select(0, rows), self.values.index_select(0, rows))


def padding_mask(padding: Tensor) -> Tensor:
    """(batch, keys) booleans -> a (batch, 1, 1, keys) term that hides those keys."""
    return torch.where(padding, -torch.inf, 0.0)[:, None, None]


def causal_mask(steps: Tensor) -> Tensor:
    """A (length, length) term that hides later positions."""
    return torch.where(steps > steps[:, None], -torch.inf, 0.0)


class Attention(nn.Module):
    def __init__(
        self, shape: Shape, score: Score, positions: Positions, role: str = "self"
    ) -> None:
        super().__init__()
        self.role = role
        self.heads, self.kv_heads = shape.heads, shape.kv_heads
        self.group = shape.heads // shape.kv_heads
        self.score = score
        self.positions = positions.for_layer()
        self.query = linear(shape.width, shape.heads * shape.key_width, gain=0.5**0.5)
        self.key = linear(shape.width, shape.kv_heads * shape.key_width, gain=0.5**0.5)
        self.value = linear(shape.width, shape.kv_heads * shape.head_width, gain=0.5**0.5)
        self.output = linear(shape.heads * shape.head_width, shape.width, branch_gain(shape))
        of_a_head = shape.model_copy(update={"width": shape.key_width})
        self.query_norm, self.key_norm = (
            RMSNorm(of_a_head) if shape.qk_norm else None for _ in range(2)
        )

    def read(self, states: Tensor, steps: Tensor, keyed_by: Tensor | None = None) -> KeyValues:
        """The keys and values of (batch, length, width) states that stand at `steps`."""
        keys = self.key(states if keyed_by is None else keyed_by)
        keys = self.positions.rotate(_split(keys, self.kv_heads, self.key_norm), steps)
        return KeyValues(keys, _split(self.value(states), self.kv_heads))

    def forward(
        self, states: Tensor, steps: Tensor, seen: KeyValues, mask: Tensor | None
    ) -> Tensor:
        queries = _split(self.query(states), self.heads, self.query_norm)
        queries = self.positions.rotate(queries, steps)
        keys, values = self._share(seen.keys), self._share(seen.values)
        key_steps = torch.arange(keys.size(2), device=keys.device)
        if (bias := self.positions.bias(queries, steps, key_steps)) is not None:
            mask = bias if mask is None else mask + bias

        mask = None if mask is None else mask.to(queries.dtype)
        if fuses_attention(queries) and self.is_plain_dot():
            scale = cast(Dot, self.score).dot_scale
            mixed = F.scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
        else:
            scores = self.score(queries, keys)
            weights = (scores if mask is None else scores + mask.to(scores.dtype)).softmax(-1)
            show_attention(self, weights, self.role)
            mixed = self.positions.mix(weights @ values, weights, steps, key_steps)
        return self.output(mixed.transpose(1, 2).flatten(2))

    def _share(self, heads: Tensor) -> Tensor:
        return heads if self.group == 1 else heads.repeat_interleave(self.group, dim=1)

    def is_plain_dot(self) -> bool:
        score = self.score
        return (
            type(score).forward is Dot.forward
            and isinstance(score.dot_scale, float)
            and not (is_hooked(score) or self.positions.reads_weights or watched(self))
        )


def _split(states: Tensor, heads: int, norm: nn.Module | None = None) -> Tensor:
    """(batch, length, heads * width) -> (batch, heads, length, width)"""
    apart = states.view(*states.shape[:2], heads, -1)
    return (norm(apart).to(states.dtype) if norm else apart).transpose(1, 2)
