import torch
from torch import Tensor, nn

from ablatory.corpora.symbols import PAD
from ablatory.models.protocols import Memory, Parts
from ablatory.nn.attention import Attention, padding_mask
from ablatory.nn.dropout import Dropout
from ablatory.nn.layers import EncoderLayer, final_norm


class TransformerEncoder(nn.Module):
    def __init__(self, parts: Parts) -> None:
        super().__init__()
        shape = parts.shape
        self.words = parts.words
        self.positions = parts.positions()
        self.dropout = Dropout(shape.dropout)
        self.layers = nn.ModuleList(
            EncoderLayer(shape, Attention(shape, parts.score(), self.positions))
            for _ in range(shape.encoder_layers)
        )
        self.norm = final_norm(shape)

    def forward(self, source: Tensor) -> Memory:
        steps = torch.arange(source.size(1), device=source.device)
        padding = source == PAD
        mask = padding_mask(padding)
        states = self.dropout(self.positions.embed(self.words(source), source, steps))
        for layer in self.layers:
            states = layer(states, steps, mask)
        return Memory(self.norm(states), padding, source)
