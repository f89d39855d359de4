"""How well a query matches a key."""

from torch import Tensor, nn

from ablatory.nn.shape import Shape


class Score(nn.Module):
    """(batch, heads, length, head_width) queries and keys -> (batch, heads, queries, keys)"""

    dot_scale: float | None = None
    """Set by a score that is a dot product times this factor, which a fused kernel can compute."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape


class ScaledDot(Score):
    dot_scale: float

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.dot_scale = shape.head_width**-0.5

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        return (queries @ keys.mT) * self.dot_scale
