"""The sizes of a stack, and the first weights that suit them."""

from torch import nn

from ablatory.config.components import Component
from ablatory.hyperparameters import LAYER_NORM, PLAIN_FEED_FORWARD, Model


class Shape(Model):
    """The keys of `model`, with the sizes that one stack's vocabulary and attention add."""

    vocabulary: int
    heads: int
    kv_heads: int
    own_key_width: int | None = None
    own_value_width: int | None = None
    qk_norm: bool = False
    norm_class: Component = LAYER_NORM
    feed_forward_class: Component = PLAIN_FEED_FORWARD
    causal: bool = False
    """Whether self-attention looks back only."""
    slot_sinusoids: bool = False
    """Whether the stack's inputs get sinusoids, as a parallel decoder's equal slots need."""

    @property
    def head_width(self) -> int:
        """The width of a head's values."""
        return self.own_value_width or self.width // self.heads

    @property
    def key_width(self) -> int:
        """The width of a head's queries and keys."""
        return self.own_key_width or self.width // self.heads


class Head(nn.Linear):
    """A linear layer whose outputs are predictions, so that Muon leaves it to Adam."""


def branch_gain(shape: Shape) -> float:
    """A sublayer's output starts small beside its residual, which speeds up early learning."""
    return 0.3 if shape.residual else 1.0


def linear(inputs: int, outputs: int, gain: float = 1.0, is_head: bool = False) -> nn.Linear:
    layer = (Head if is_head else nn.Linear)(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer
