import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.nn.shape import Shape
from ablatory.text.points.tokens import GRID
from ablatory.text.symbols import RESERVED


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
