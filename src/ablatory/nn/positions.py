"""Position encodings. Each stack of layers has one, and calls its hooks."""

import math
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from ablatory.config.settings import Count, Natural, Positive
from ablatory.nn.shape import Shape


class Positions(nn.Module):
    """No position information. Subclasses override the hooks that they need.

    `steps` are true positions from 0, also when decoding from a cache. Only self-attention calls
    `rotate`, `bias` and `mix`.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape

    def for_layer(self) -> "Positions":
        """What one layer's self-attention calls. A new object gives it weights of its own."""
        return self

    def embed(self, embeddings: Tensor, tokens: Tensor, steps: Tensor) -> Tensor:
        """Change the (batch, length, width) embeddings of the (batch, length) tokens."""
        return embeddings

    def rotate(self, vectors: Tensor, steps: Tensor) -> Tensor:
        """Change (batch, heads, length, key_width) queries or keys."""
        return vectors

    def bias(self, queries: Tensor, query_steps: Tensor, key_steps: Tensor) -> Tensor | None:
        """A term for the scaled scores; it broadcasts to (batch, heads, queries, keys)."""
        return None

    def mix(
        self, output: Tensor, weights: Tensor, query_steps: Tensor, key_steps: Tensor
    ) -> Tensor:
        """Change the (batch, heads, queries, head_width) output, given the attention weights."""
        return output

    @property
    def reads_weights(self) -> bool:
        return type(self).mix is not Positions.mix


def angles(steps: Tensor, width: int, base: float) -> Tensor:
    """(length,) steps -> (length, width / 2) angles, step / base^(2c / width)."""
    return steps[:, None] * base ** (-torch.arange(0, width, 2, device=steps.device) / width)


def waves(steps: Tensor, width: int, base: float) -> Tensor:
    """(length,) steps -> (length, width) sinusoids."""
    angle = angles(steps, width, base)
    return torch.stack([angle.sin(), angle.cos()], -1).flatten(1)[:, :width]


class Sinusoidal(Positions):
    """Vaswani et al. 2017: sines in the even channels, cosines in the odd ones."""

    def __init__(self, shape: Shape, base: Positive) -> None:
        super().__init__(shape)
        self.base = base

    def embed(self, embeddings: Tensor, tokens: Tensor, steps: Tensor) -> Tensor:
        return embeddings + waves(steps, self.shape.width, self.base)


class Learned(Positions):
    """One trained vector for each position."""

    def __init__(self, shape: Shape, max_length: Count) -> None:
        super().__init__(shape)
        self.table = nn.Parameter(torch.randn(max_length, shape.width) * shape.width**-0.5)

    def embed(self, embeddings: Tensor, tokens: Tensor, steps: Tensor) -> Tensor:
        return embeddings + self.table[steps]


class Rotary(Positions):
    """Su et al. 2021: each pair of channels turns by an angle that grows with the position."""

    def __init__(self, shape: Shape, base: Positive) -> None:
        super().__init__(shape)
        self.base = base

    def embed(self, embeddings: Tensor, tokens: Tensor, steps: Tensor) -> Tensor:
        """Add sinusoids where inputs may be alike, since attention would leave those alike."""
        if not self.shape.slot_sinusoids:
            return embeddings
        return embeddings + waves(steps, self.shape.width, self.base)

    def rotate(self, vectors: Tensor, steps: Tensor) -> Tensor:
        return turn(vectors, angles(steps, self.shape.key_width, self.base))


class Complex(Positions):
    """Wang et al. 2020: each word turns with its position, at frequencies of its own.

    A pair of an embedding's channels is one complex number, and so holds an amplitude and a phase.
    The network reads the real and imaginary parts as ordinary channels.
    """

    def __init__(self, shape: Shape, base: Positive) -> None:
        super().__init__(shape)
        self.base = base
        # As a factor's logarithm, so that weight decay pulls towards the sinusoids' frequencies.
        self.detuning = nn.Parameter(torch.zeros(shape.vocabulary, shape.width // 2))

    def embed(self, embeddings: Tensor, tokens: Tensor, steps: Tensor) -> Tensor:
        usual = angles(steps + 1, self.shape.width, self.base)
        return turn(embeddings, usual * F.embedding(tokens, self.detuning).exp())


def turn(vectors: Tensor, angle: Tensor) -> Tensor:
    """Rotate each pair of channels by its angle."""
    pairs = torch.view_as_complex(vectors.float().unflatten(-1, (-1, 2)))
    turned = pairs * torch.complex(angle.cos(), angle.sin())
    return torch.view_as_real(turned).flatten(-2).to(vectors.dtype)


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
