import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.nn.kernels import kernels_for

LEVELS = 2**16


def keep_mask(like: Tensor, rate: float) -> Tensor:
    """Zeros with probability `rate`, else ones. One random word serves four elements."""
    words = torch.empty(-(-like.numel() // 4), dtype=torch.int64, device=like.device)
    draws = words.random_(-(2**63), None).view(torch.int16)[: like.numel()]
    return draws.float().ge_(round(rate * LEVELS) - LEVELS // 2).view(like.shape)


class Dropout(nn.Module):
    """Dropout that can add a residual in the same pass."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, states: Tensor, residual: Tensor | None = None) -> Tensor:
        if self.training and self.rate and kernels_for(states.device).dropout_from_bits:
            mask = keep_mask(states, self.rate).div_(1 - self.rate)
            return states * mask if residual is None else torch.addcmul(residual, states, mask)
        states = F.dropout(states, self.rate, self.training)
        return states if residual is None else residual + states
