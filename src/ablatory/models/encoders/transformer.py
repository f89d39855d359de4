from torch import Tensor

from ablatory.models.embedding_stack import EmbeddingStack
from ablatory.models.parts import Parts
from ablatory.models.protocols import Memory
from ablatory.nn.attention import padding_mask
from ablatory.nn.layers import EncoderLayer, final_norm, stack
from ablatory.text.symbols import PAD


class TransformerEncoder(EmbeddingStack):
    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        shape = parts.shape
        self.layers = stack(
            shape,
            shape.encoder_layers,
            lambda: EncoderLayer(shape, parts.attention(self.positions)),
        )
        self.norm = final_norm(shape)

    def forward(self, source: Tensor) -> Memory:
        (states, steps), padding = self.embed(source), source == PAD
        mask = padding_mask(padding)
        for layer in self.layers:
            states = layer(states, steps, mask)
        return Memory(self.norm(states), padding, source)
