import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.nn.kernels import loops_suit
from ablatory.nn.loops.dropout import Drop


class Dropout(nn.Module):
    """Dropout that can add a residual in the same pass."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, states: Tensor, residual: Tensor | None = None) -> Tensor:
        if self.training and self.rate and loops_suit(states):
            return Drop.apply(states, residual, self.rate)
        if self.training:
            states = F.dropout(states, self.rate)
        return states if residual is None else residual + states
