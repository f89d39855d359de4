from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    """The sizes that all parts of one model agree on."""

    vocabulary: int
    width: int
    ffn: int
    heads: int
    kv_heads: int
    encoder_layers: int
    decoder_layers: int
    dropout: float
    norm: str

    @property
    def head_width(self) -> int:
        return self.width // self.heads
