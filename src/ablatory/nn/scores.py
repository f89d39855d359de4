"""How well a query matches a key."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.config.settings import Positive
from ablatory.nn.shape import Shape


class Score(nn.Module):
    """(batch, heads, length, key_width) queries and keys -> (batch, heads, queries, keys)"""

    reads_source = True
    """Whether a decoder may attend to the source's positions, or has only their summary."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape


class Dot(Score):
    """A fused kernel computes it where it can, unless a subclass has a `forward` of its own."""

    dot_scale: float = 1.0

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        return (queries @ keys.mT) * self.dot_scale


class ScaledDot(Dot):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.dot_scale = shape.key_width**-0.5


class SummaryOnly(ScaledDot):
    """No attention to the source. Self-attention, where there is any, is the usual one."""

    reads_source = False


class Cosine(Score):
    """Henry et al. 2020. Without its learned gain, attention would stay almost flat."""

    def __init__(self, shape: Shape, gain: Positive) -> None:
        super().__init__(shape)
        self.gain = nn.Parameter(torch.tensor(gain))

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        return (self.gain * F.normalize(queries, dim=-1)) @ F.normalize(keys, dim=-1).mT


class General(Score):
    """Luong et al. 2015: a learned bilinear form for each head. It starts as the scaled dot."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        form = torch.eye(shape.key_width) * shape.key_width**-0.5
        self.form = nn.Parameter(form.repeat(shape.heads, 1, 1))

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        return queries @ self.form @ keys.mT


class Additive(Score):
    """Bahdanau et al. 2015, and Luong's concat: v · tanh(query + key), both being projected."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.vector = nn.Parameter(
            torch.randn(shape.heads, shape.key_width, 1) * shape.key_width**-0.5
        )

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        pairs = (queries[:, :, :, None] + keys[:, :, None]).tanh()
        return (pairs.flatten(2, 3) @ self.vector).view(pairs.shape[:-1])
