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
