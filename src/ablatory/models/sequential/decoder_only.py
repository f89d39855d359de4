"""One stack of layers that reads the source, a separator and the target."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.models.parts import EmbeddingStack, Parts
from ablatory.models.protocols import Memory
from ablatory.models.sequential.base import Rows, SequentialDecoder
from ablatory.nn.attention import causal_mask, padding_mask
from ablatory.nn.layers import DecoderLayer, LayerCache, final_norm, stack
from ablatory.text.symbols import PAD


class NoEncoder(nn.Module):
    """Hands the source's embeddings to the decoder, without positions."""

    def __init__(self, parts: Parts) -> None:
        super().__init__()
        self.words = parts.words

    def forward(self, source: Tensor) -> Memory:
        return Memory(self.words(source), source == PAD, source)


@dataclass
class Context(Rows):
    layers: list[LayerCache]
    source_mask: Tensor  # (rows, 1, 1, source_length)
    length: int = 0  # of the target so far


class DecoderOnly(EmbeddingStack, SequentialDecoder[Context]):
    """A language model whose loss counts the target. With `prefix`, the source sees all of itself.

    Sources are padded on the left, so that attention's offsets run on from source to target.
    Positions that are added to embeddings start again at the separator.
    """

    def __init__(self, parts: Parts, prefix: bool) -> None:
        super().__init__(parts := parts if prefix else parts.causal())
        shape, self.prefix = parts.shape, prefix
        self.layers = stack(
            shape,
            shape.decoder_layers,
            lambda: DecoderLayer(shape, parts.attention(self.positions), None),
        )
        self.norm = final_norm(shape)

    def start(self, memory: Memory) -> Context:
        steps = memory.steps
        states = self.dropout(self.positions.embed(memory.states, memory.tokens, steps))
        order = (steps + memory.lengths[:, None]) % len(steps)
        states = states.gather(1, order[..., None].expand_as(states))
        source_mask = padding_mask(memory.padding.gather(1, order))
        mask = source_mask if self.prefix else source_mask + causal_mask(steps)
        mask = mask.where(steps != steps[:, None], 0)  # padding has nothing else to look at
        caches = [LayerCache(None) for _ in self.layers]
        for layer, cache in zip(self.layers, caches, strict=True):
            states = layer(states, steps, cache, mask)
        return Context(caches, source_mask)

    def advance(self, tokens: Tensor, state: Context) -> Tensor:
        states, steps = self.embed(tokens, state.length)
        state.length += len(steps)
        before = state.source_mask.size(-1)
        key_steps = torch.arange(before + state.length, device=steps.device)
        steps = steps + before
        future = torch.where(key_steps > steps[:, None], -torch.inf, 0.0)
        mask = F.pad(state.source_mask, (0, state.length)) + future
        for layer, cache in zip(self.layers, state.layers, strict=True):
            states = layer(states, steps, cache, mask)
        return self.norm(states)
