from dataclasses import dataclass

from torch import Tensor

from ablatory.models.embedding_stack import EmbeddingStack
from ablatory.models.parts import Parts
from ablatory.models.protocols import Memory
from ablatory.models.sequential.base import Rows, SequentialDecoder
from ablatory.nn.attention import Attention, causal_mask, padding_mask
from ablatory.nn.direct import Places, can_run_directly
from ablatory.nn.layers import DecoderLayer, LayerCache, final_norm, stack


@dataclass
class Cache(Rows):
    layers: list[LayerCache]
    source_mask: Tensor
    length: int = 0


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
            return Places.start(self.layers, memory.states, mask)
        layers = [LayerCache(reader.read(memory.states, memory.steps)) for reader in readers]
        return Cache(layers, mask)

    def advance(self, tokens: Tensor, state: Cache | Places) -> Tensor:
        if isinstance(state, Places):
            return self.norm(state.advance(self.embed(tokens, state.length)[0]))
        states, steps = self.embed(tokens, state.length)
        state.length += len(steps)
        mask = causal_mask(steps) if len(steps) > 1 else None
        for layer, cache in zip(self.layers, state.layers, strict=True):
            states = layer(states, steps, cache, mask, state.source_mask)
        return self.norm(states)
