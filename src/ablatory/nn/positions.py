"""Position encodings. Each stack of layers has one, and calls its hooks."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.config.settings import Count, Positive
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


class Sinusoidal(Positions):
    """Vaswani et al. 2017: sines in the even channels, cosines in the odd ones."""

    def __init__(self, shape: Shape, base: Positive) -> None:
        super().__init__(shape)
        self.base = base

    def embed(self, embeddings: Tensor, tokens: Tensor, steps: Tensor) -> Tensor:
        angle = angles(steps, self.shape.width, self.base)
        waves = torch.stack([angle.sin(), angle.cos()], -1).flatten(1)
        return embeddings + waves[:, : self.shape.width]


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
    """Each pair of channels, by its angle."""
    pairs = torch.view_as_complex(vectors.float().unflatten(-1, (-1, 2)))
    turned = pairs * torch.complex(angle.cos(), angle.sin())
    return torch.view_as_real(turned).flatten(-2).to(vectors.dtype)
