import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.nn.loss import output_cross_entropy
from ablatory.nn.shape import Shape


class Words(nn.Module):
    """One matrix that embeds source and target tokens and serves as the output layer."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.scale = shape.width**0.5
        self.weight = nn.Parameter(torch.randn(shape.vocabulary, shape.width) * 0.5 / self.scale)

    def forward(self, tokens: Tensor) -> Tensor:
        return F.embedding(tokens, self.weight) * self.scale

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.weight)

    def cross_entropy(self, states: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        """The mean loss of (tokens, width) states against (tokens,) targets."""
        return output_cross_entropy(states, self.weight, targets, smoothing) / len(targets)
