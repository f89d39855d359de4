import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.nn.loss import output_cross_entropy
from ablatory.nn.shape import Shape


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
