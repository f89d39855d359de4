import torch
from torch import Tensor, nn

from ablatory.models.parts import Parts
from ablatory.nn.dropout import Dropout


class EmbeddingStack(nn.Module):
    """The base of a stack that begins with its tokens' embeddings and their positions."""

    def __init__(self, parts: Parts) -> None:
        super().__init__()
        self.words = parts.words
        self.positions = parts.positions()
        self.dropout = Dropout(parts.shape.dropout)

    def embed(self, tokens: Tensor, first: int = 0) -> tuple[Tensor, Tensor]:
        """The (batch, length, width) inputs, and the steps at which they stand."""
        steps = torch.arange(first, first + tokens.size(1), device=tokens.device)
        return self.dropout(self.positions.embed(self.words(tokens), tokens, steps)), steps
