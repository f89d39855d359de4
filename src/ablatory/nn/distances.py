"""Position encodings that tell self-attention how far a key is from its query."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from ablatory.config.settings import Count, Natural
from ablatory.nn.positions import Positions
from ablatory.nn.shape import Shape


def offsets(query_steps: Tensor, key_steps: Tensor) -> Tensor:
    """(queries, keys): how far each key stands after each query."""
    return key_steps - query_steps[:, None]


class Relative(Positions):
    """Shaw et al. 2018: a vector for each clipped offset joins the key, and another the value."""

    def __init__(self, shape: Shape, max_distance: Natural) -> None:
        super().__init__(shape)
        self.max_distance = max_distance

    def for_layer(self) -> Positions:
        return _RelativeTables(self.shape, self.max_distance)


class _RelativeTables(Positions):
    def __init__(self, shape: Shape, reach: int) -> None:
        super().__init__(shape)
        self.reach = reach
        self.keys, self.values = (
            nn.Parameter(0.5 * torch.randn(shape.heads, 2 * reach + 1, width))
            for width in (shape.key_width, shape.head_width)
        )

    def bias(self, queries: Tensor, query_steps: Tensor, key_steps: Tensor) -> Tensor:
        by_offset = queries @ (self.keys.mT * self.shape.key_width**-0.5)
        rows = self._rows(query_steps, key_steps)
        return by_offset.gather(-1, rows.expand(*queries.shape[:2], -1, -1))

    def mix(
        self, output: Tensor, weights: Tensor, query_steps: Tensor, key_steps: Tensor
    ) -> Tensor:
        rows = self._rows(query_steps, key_steps).expand_as(weights)
        by_offset = weights.new_zeros(*weights.shape[:3], self.values.size(1))
        return output + by_offset.scatter_add(-1, rows, weights) @ self.values

    def _rows(self, query_steps: Tensor, key_steps: Tensor) -> Tensor:
        return offsets(query_steps, key_steps).clamp(-self.reach, self.reach) + self.reach


class T5(Positions):
    """Raffel et al. 2020: a number for each head and bucket of offsets, shared by the layers."""

    def __init__(
        self, shape: Shape, buckets: Annotated[Count, Field(ge=4)], max_distance: Natural
    ) -> None:
        super().__init__(shape)
        self.buckets, self.max_distance = buckets, max_distance
        self.table = nn.Parameter(torch.randn(shape.heads, buckets) * shape.width**-0.5)

    def bias(self, queries: Tensor, query_steps: Tensor, key_steps: Tensor) -> Tensor:
        # Scaled like an embedding. Adam would otherwise take thousands of updates to move a logit.
        return self.shape.width**0.5 * self.table[:, self.bucket(offsets(query_steps, key_steps))]

    def bucket(self, offset: Tensor) -> Tensor:
        """Half of a direction's buckets hold one distance each, and the rest grow wider."""
        count = self.buckets if self.shape.causal else self.buckets // 2
        distance, exact = (-offset).clamp(min=0) if self.shape.causal else offset.abs(), count // 2
        growth = (distance.clamp(min=exact) / exact).log() / math.log(self.max_distance / exact)
        wide = (exact + (growth * (count - exact)).long()).clamp(max=count - 1)
        return distance.where(distance < exact, wide) + (self.buckets - count) * (offset > 0)


class Alibi(Positions):
    """Press et al. 2022: each head's scores fall with distance, at a slope of its own."""

    slopes: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        power = 2 ** int(math.log2(shape.heads))
        ranks = [*range(2, 2 * power + 1, 2), *range(1, 2 * power, 2)][: shape.heads]
        self.register_buffer("slopes", 2 ** (-4 * torch.tensor(ranks) / power), persistent=False)

    def bias(self, queries: Tensor, query_steps: Tensor, key_steps: Tensor) -> Tensor:
        return -self.slopes[:, None, None] * offsets(query_steps, key_steps).abs()
