"""The layers that every parallel decoder runs over its slots."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ablatory.models.parts import Parts
from ablatory.models.protocols import Memory
from ablatory.nn import Positions, Sinusoidal
from ablatory.nn.attention import Attention, padding_mask
from ablatory.nn.layers import Dropout, FeedForwardLayer, Residual, final_norm, stack


class Slots(NamedTuple):
    inputs: Tensor  # (rows, slots, width), before the decoder's positions are added
    tokens: Tensor  # (rows, slots), what each input stands for
    lengths: Tensor  # (rows,)

    @property
    def padding(self) -> Tensor:
        steps = torch.arange(self.inputs.size(1), device=self.inputs.device)
        return steps >= self.lengths[:, None]


class PositionalAttention(nn.Module):
    """Gu et al. 2018: positions attend to positions, and fetch the states that stand there."""

    def __init__(self, parts: Parts) -> None:
        super().__init__()
        self.waves = Sinusoidal(parts.shape, base=10_000)
        self.attention = Attention(parts.shape, parts.score(), Positions(parts.shape), "positional")
        self.around = Residual(parts.shape)

    def forward(self, states: Tensor, steps: Tensor, mask: Tensor) -> Tensor:
        waves = self.waves.embed(torch.zeros_like(states), steps, steps)
        return self.around(
            states,
            lambda x: self.attention(waves, steps, self.attention.read(x, steps, waves), mask),
        )


class Layer(FeedForwardLayer):
    def __init__(self, parts: Parts, positions: Positions, positional_attention: bool) -> None:
        super().__init__()
        shape = parts.shape
        self.attention, self.around_attention = parts.attention(positions), Residual(shape)
        self.positional = PositionalAttention(parts) if positional_attention else None
        self.cross_attention, self.around_cross_attention = parts.cross_attention(), Residual(shape)
        self.add_feed_forward(shape)

    def forward(
        self, states: Tensor, steps: Tensor, mask: Tensor, source: Tensor, source_mask: Tensor
    ) -> Tensor:
        states = self.around_attention(
            states, lambda x: self.attention(x, steps, self.attention.read(x, steps), mask)
        )
        if self.positional:
            states = self.positional(states, steps, mask)
        seen = self.cross_attention.read(source, torch.arange(source.size(1), device=source.device))
        states = self.around_cross_attention(
            states, lambda x: self.cross_attention(x, steps, seen, source_mask)
        )
        return self.finish(states)


class Stack(nn.Module):
    def __init__(
        self,
        parts: Parts,
        mask_diagonal: bool = False,
        positional_attention: bool = False,
        slots_per_position: int = 1,
    ) -> None:
        super().__init__()
        self.mask_diagonal, self.slots_per_position = mask_diagonal, slots_per_position
        self.positions = parts.positions()
        self.dropout = Dropout(parts.shape.dropout)
        self.layers = stack(
            parts.shape,
            parts.shape.decoder_layers,
            lambda: Layer(parts, self.positions, positional_attention),
        )
        self.norm = final_norm(parts.shape)

    def forward(self, memory: Memory, slots: Slots) -> Tensor:
        steps = torch.arange(slots.inputs.size(1), device=slots.inputs.device)
        mask, source_mask = padding_mask(slots.padding), padding_mask(memory.padding)
        if self.mask_diagonal:
            # A slot that stands alone has nothing else to look at.
            own = (steps == steps[:, None]) & (slots.lengths > 1)[:, None, None, None]
            mask = mask.masked_fill(own, -torch.inf)
        placed = self.positions.embed(slots.inputs, slots.tokens, steps // self.slots_per_position)
        states = self.dropout(placed)
        for layer in self.layers:
            states = layer(states, steps, mask, memory.states, source_mask)
        return self.norm(states)
