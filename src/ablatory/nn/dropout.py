import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

LEVELS = 2**16


class Dropout(nn.Module):
    """Dropout that can add a residual in the same pass."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, states: Tensor, residual: Tensor | None = None) -> Tensor:
        if self.training and self.rate and states.is_cpu:
            mask = _mask(states.shape, self.rate)
            if residual is None:
                return states * mask.to(states.dtype)
            return torch.addcmul(residual, states, mask)
        if self.training and self.rate:
            states = F.dropout(states, self.rate)
        return states if residual is None else residual + states


def _mask(shape: torch.Size, rate: float) -> Tensor:
    """Draw 16 bits for each number, which is several times faster than `bernoulli_` on a CPU."""
    count, dropped = shape.numel(), min(round(rate * LEVELS), LEVELS - 1)
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-count // 4))
    kept = bits.view(np.uint16)[:count] >= dropped
    return torch.from_numpy(kept * np.float32(LEVELS / (LEVELS - dropped))).view(shape)
