from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from ablatory.models.parts import EmbeddingStack, Parts
from ablatory.models.protocols import Memory
from ablatory.models.sequential.base import Rows, SequentialDecoder
from ablatory.nn.attention import Attention, causal_mask, padding_mask
from ablatory.nn.layers import DecoderLayer, LayerCache, final_norm, stack


@dataclass
class Cache(Rows):
    layers: list[LayerCache]
    source_mask: Tensor
    length: int = 0
    sources: Tensor | None = None
    """(rows,): which source each row has, once rows have been selected."""

    def select(self, rows: Tensor) -> Self:
        """Reorder the source's keys only if that changes them, as a step of a beam seldom does."""
        sources = rows if self.sources is None else self.sources[rows]
        same = self.sources is not None and torch.equal(sources, self.sources)
        rest = Rows.select(replace(self, layers=[]), rows)
        return replace(rest, layers=[x.select(rows, same) for x in self.layers], sources=sources)


class AutoregressiveDecoder(EmbeddingStack, SequentialDecoder[Cache]):
    """The Transformer decoder of Vaswani et al. 2017."""

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts := parts.causal())
        shape = parts.shape
        self.layers = stack(
            shape,
            shape.decoder_layers,
            lambda: DecoderLayer(shape, parts.attention(self.positions), parts.cross_attention()),
        )
        self.norm = final_norm(shape)

    def start(self, memory: Memory) -> Cache:
        readers: list[Attention] = [layer.cross_attention for layer in self.layers]  # type: ignore[misc]
        memory = memory.seen_by(readers[0])
        mask = padding_mask(memory.padding)
        layers = [LayerCache(reader.read(memory.states, memory.steps)) for reader in readers]
        return Cache(layers, mask)

    def advance(self, tokens: Tensor, state: Cache) -> Tensor:
        states, steps = self.embed(tokens, state.length)
        state.length += len(steps)
        mask = causal_mask(steps) if len(steps) > 1 else None
        for layer, cache in zip(self.layers, state.layers, strict=True):
            states = layer(states, steps, cache, mask, state.source_mask)
        return self.norm(states)
