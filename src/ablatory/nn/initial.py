"""How linear layers start."""

from torch import nn

from ablatory.nn.shape import Shape


def branch_gain(shape: Shape) -> float:
    """A sublayer's output starts small beside its residual, which speeds up early learning."""
    return 0.3 if shape.residual else 1.0


def linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer
