"""What turns a token, or a point of the plane, into a vector."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.nn.loss import output_cross_entropy
from ablatory.nn.shape import Shape
from ablatory.text.points.tokens import GRID
from ablatory.text.symbols import RESERVED


class TokenEmbedding(nn.Module):
    """Embeds tokens, and is the output layer: with the same matrix if `tied`."""

    def __init__(self, shape: Shape, tied: bool = True) -> None:
        super().__init__()
        self.scale = shape.width**0.5
        self.weight = self._matrix(shape)
        self.inputs = None if tied else self._matrix(shape)

    def forward(self, tokens: Tensor) -> Tensor:
        return F.embedding(tokens, self.weight if self.inputs is None else self.inputs) * self.scale

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.weight)

    def cross_entropy(self, states: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        """The mean loss of (tokens, width) states against (tokens,) targets."""
        return output_cross_entropy(states, self.weight, targets, smoothing) / len(targets)

    def _matrix(self, shape: Shape) -> nn.Parameter:
        return nn.Parameter(torch.randn(shape.vocabulary, shape.width) * 0.5 / self.scale)


class Points(nn.Module):
    """Embeds a token that holds a point, by a linear map of its coordinates."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.axes = nn.Parameter(0.5 * torch.randn(2, shape.width))
        self.marks = nn.Parameter(0.5 * torch.randn(RESERVED + 1, shape.width))

    def forward(self, tokens: Tensor) -> Tensor:
        cell = tokens - RESERVED
        centred = (torch.stack([cell // GRID, cell % GRID], -1) + 0.5) / GRID - 0.5
        spread = centred * 12**0.5 * (cell >= 0)[..., None]  # to unit variance
        marks = F.embedding(tokens.clamp(max=RESERVED), self.marks)
        return (spread[..., None] * self.axes).sum(-2) + marks
