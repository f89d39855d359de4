"""The choices of `norm` and `feed_forward`. Each maps (…, width) states to the same shape."""

from typing import Literal

from torch import Tensor, nn

from ablatory.nn.shape import Shape, branch_gain, linear

ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "silu": nn.SiLU, "tanh": nn.Tanh}


class LayerNorm(nn.LayerNorm):
    """Ba et al. 2016. Its output has the type of its weights, also in mixed precision."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape.width)

    def forward(self, states: Tensor) -> Tensor:
        return super().forward(states).to(self.weight.dtype)


class RMSNorm(nn.RMSNorm):
    """Zhang and Sennrich 2019: divides by the root mean square, and subtracts no mean."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape.width, eps=1e-6)

    def forward(self, states: Tensor) -> Tensor:
        return super().forward(states.to(self.weight.dtype))


class FeedForward(nn.Sequential):
    """Two linear layers, with `model.activation` between them."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(
            linear(shape.width, shape.ffn),
            ACTIVATIONS[shape.activation](),
            linear(shape.ffn, shape.width, branch_gain(shape)),
        )


class GatedFeedForward(nn.Module):
    """Shazeer 2020: one projection, after its activation, multiplies another."""

    def __init__(self, shape: Shape, activation: Literal["relu", "gelu", "silu", "tanh"]) -> None:
        super().__init__()
        self.gate, self.up = (linear(shape.width, shape.ffn) for _ in range(2))
        self.activation = ACTIVATIONS[activation]()
        self.down = linear(shape.ffn, shape.width, branch_gain(shape))

    def forward(self, states: Tensor) -> Tensor:
        return self.down(self.activation(self.gate(states)) * self.up(states))
