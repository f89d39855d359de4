import torch
from torch import Tensor, nn

from ablatory.nn.kernels import compute_dtype, loops_suit
from ablatory.nn.loops.norm import Normalise


class Norm(nn.LayerNorm):
    """If only products read its output, it is cast for all of them at once."""

    def __init__(self, width: int, before_products: bool = False) -> None:
        super().__init__(width)
        self.before_products = before_products

    def forward(self, states: Tensor) -> Tensor:
        dtype = compute_dtype(self.weight) if self.before_products else self.weight.dtype
        if torch.is_grad_enabled() and loops_suit(states) and states.size(-1) == len(self.weight):
            return Normalise.apply(states, self.weight, self.bias, self.eps, dtype)
        return super().forward(states).to(dtype)
