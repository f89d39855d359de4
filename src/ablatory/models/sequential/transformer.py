from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ablatory.models.embedding_stack import EmbeddingStack
from ablatory.models.protocols import Memory, Parts
from ablatory.models.sequential.base import Rows, SequentialDecoder
from ablatory.nn.attention import Attention, causal_mask, padding_mask
from ablatory.nn.direct import DirectStack, can_run_directly, places_of
from ablatory.nn.layers import DecoderLayer, LayerCache, final_norm, stack
from ablatory.nn.loops.compiling import Array


@dataclass
class Cache(Rows):
    layers: list[LayerCache]
    source_mask: Tensor
    length: int = 0


@dataclass
class Places:
    """Where a direct stack keeps what each row sees. A beam reorders these, and no keys."""

    stack: DirectStack
    source: Array  # (rows, 1, source_length)
    target: Array  # (rows, 1, length)

    def select(self, rows: Tensor) -> "Places":
        return Places(self.stack, self.source[rows.numpy()], self.target[rows.numpy()])

    def advance(self, states: Tensor) -> Tensor:
        rows, length, _ = states.shape
        new = self.stack.kept + np.arange(rows * length).reshape(rows, 1, length)
        seen = self.target = np.concatenate([self.target, new], 2)
        if length > 1:
            seen = np.where(np.tri(length, dtype=bool), seen, -1)
        return self.stack(states, seen, self.source)


class AutoregressiveDecoder(EmbeddingStack, SequentialDecoder[Cache | Places]):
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

    @property
    def may_run_directly(self) -> bool:
        return type(self) is AutoregressiveDecoder  # a subclass may read its cache

    def start(self, memory: Memory) -> Cache | Places:
        readers: list[Attention] = [layer.cross_attention for layer in self.layers]  # type: ignore[misc]
        memory = memory.seen_by(readers[0])
        mask = padding_mask(memory.padding)
        if self.may_run_directly and can_run_directly(self.layers, memory.states[:, :1]):
            source = places_of(mask)
            return Places(DirectStack(self.layers, memory.states), source, source[..., :0])
        layers = [LayerCache(reader.read(memory.states, memory.steps)) for reader in readers]
        return Cache(layers, mask)

    def advance(self, tokens: Tensor, state: Cache | Places) -> Tensor:
        if isinstance(state, Places):
            return self.norm(state.advance(self.embed(tokens, state.target.shape[2])[0]))
        states, steps = self.embed(tokens, state.length)
        state.length += len(steps)
        mask = causal_mask(steps) if len(steps) > 1 else None
        for layer, cache in zip(self.layers, state.layers, strict=True):
            states = layer(states, steps, cache, mask, state.source_mask)
        return self.norm(states)
