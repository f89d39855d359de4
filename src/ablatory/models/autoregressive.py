from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.corpora.symbols import BOS
from ablatory.models.protocols import Batch, Decoder, Loss, Memory, Parts
from ablatory.models.token_loss import token_loss
from ablatory.nn import Positions
from ablatory.nn.attention import Attention, causal_mask, padding_mask
from ablatory.nn.dropout import Dropout
from ablatory.nn.layers import DecoderLayer, LayerCache, final_norm


@dataclass
class Cache:
    layers: list[LayerCache]
    source_mask: Tensor
    length: int = 0

    def select(self, rows: Tensor) -> "Cache":
        layers = [layer.select(rows) for layer in self.layers]
        return Cache(layers, self.source_mask[rows], self.length)


class AutoregressiveDecoder(Decoder):
    """The Transformer decoder of Vaswani et al. 2017."""

    def __init__(self, parts: Parts) -> None:
        super().__init__()
        shape = parts.shape
        self.words = parts.words
        self.positions = parts.positions()
        self.dropout = Dropout(shape.dropout)
        self.layers = nn.ModuleList(
            DecoderLayer(
                shape,
                attention=Attention(shape, parts.score(), self.positions),
                cross_attention=Attention(shape, parts.score(), Positions(shape)),
            )
            for _ in range(shape.decoder_layers)
        )
        self.norm = final_norm(shape)

    def forward(self, memory: Memory, target: Tensor) -> Tensor:
        """The (batch, length, width) states that predict each target token from those before."""
        shifted = F.pad(target[:, :-1], (1, 0), value=BOS)
        steps = torch.arange(target.size(1), device=target.device)
        return self._decode(shifted, steps, self.start(memory), causal_mask(steps))

    def loss(self, memory: Memory, batch: Batch, smoothing: float) -> Loss:
        return {"loss": token_loss(self.words, self(memory, batch.target), batch, smoothing)}

    def log_probs(self, memory: Memory, target: Tensor) -> Tensor:
        return self.words.logits(self(memory, target)).float().log_softmax(-1)

    def start(self, memory: Memory) -> Cache:
        steps = torch.arange(memory.states.size(1), device=memory.states.device)
        readers: list[Attention] = [layer.cross_attention for layer in self.layers]  # type: ignore[misc]
        layers = [LayerCache(reader.read(memory.states, steps)) for reader in readers]
        return Cache(layers, padding_mask(memory.padding))

    def step(self, tokens: Tensor, state: Cache) -> Tensor:
        steps = torch.arange(state.length, state.length + 1, device=tokens.device)
        state.length += 1
        return self.words.logits(self._decode(tokens[:, None], steps, state, mask=None)[:, 0])

    def _decode(self, tokens: Tensor, steps: Tensor, cache: Cache, mask: Tensor | None) -> Tensor:
        states = self.dropout(self.positions.embed(self.words(tokens), tokens, steps))
        for layer, layer_cache in zip(self.layers, cache.layers, strict=True):
            states = layer(states, steps, layer_cache, mask, cache.source_mask)
        return self.norm(states)
