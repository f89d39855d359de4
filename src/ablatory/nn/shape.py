"""The sizes of a stack, and the first weights that suit them."""

from torch import nn

from ablatory.hyperparameters import Model


class Shape(Model):
    """The keys of `model`, with the sizes that one stack's vocabulary and attention add."""

    vocabulary: int
    heads: int
    kv_heads: int
    own_key_width: int | None = None
    causal: bool = False
    """Whether self-attention looks back only."""

    @property
    def head_width(self) -> int:
        """The width of a head's values."""
        return self.width // self.heads

    @property
    def key_width(self) -> int:
        """The width of a head's queries and keys."""
        return self.own_key_width or self.head_width


def branch_gain(shape: Shape) -> float:
    """A sublayer's output starts small beside its residual, which speeds up early learning."""
    return 0.3 if shape.residual else 1.0


def linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer
