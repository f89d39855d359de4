from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from ablatory.models.parts import EmbeddingStack, Parts
from ablatory.models.protocols import Memory
from ablatory.models.sequential.base import Rows, SequentialDecoder
from ablatory.nn import Shape
from ablatory.nn.attention import KeyValues, padding_mask
from ablatory.nn.layers import Residual, final_norm, stack
from ablatory.nn.recurrence import Recurrence
from ablatory.nn.shape import linear


@dataclass
class RecurrentState(Rows):
    hidden: list[Tensor]
    summary: Tensor
    source: KeyValues | None
    source_mask: Tensor
    latest: Tensor  # (rows, 1, width), the output of the step before
    length: int = 0


class Layer(nn.Module):
    def __init__(self, shape: Shape, cell: str) -> None:
        super().__init__()
        self.recur, self.around = Recurrence(cell, shape.width, shape.width), Residual(shape)
        self.begin = linear(shape.width, self.recur.vectors * shape.width)

    def start(self, summary: Tensor) -> Tensor:
        return self.begin(summary).tanh().unflatten(1, (self.recur.vectors, -1))

    def forward(self, states: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        def recur(x: Tensor) -> Tensor:
            nonlocal hidden
            outputs, hidden = self.recur(x, hidden)
            return outputs

        return self.around(states, recur), hidden


class RecurrentDecoder(EmbeddingStack, SequentialDecoder[RecurrentState]):
    """Luong et al. 2015: the top layer's current state attends to the source.

    The summary starts every layer (Sutskever et al. 2014), and may join every input (Cho et al.).
    """

    def __init__(
        self,
        parts: Parts,
        cell: Literal["rnn", "lstm", "gru"],
        summary: Literal["first", "every"],
        context: Literal["add", "concat"],
        input_feeding: bool,
    ) -> None:
        super().__init__(parts)
        shape, width = parts.shape, parts.shape.width
        self.layers = stack(shape, shape.decoder_layers, lambda: Layer(shape, cell))
        self.remind = linear(width, width) if summary == "every" else None
        self.feed = linear(width, width) if input_feeding else None
        attention = parts.cross_attention()
        self.attention = attention if attention.score.reads_source else None
        self.join = linear(2 * width, width) if self.attention and context == "concat" else None
        self.norm = final_norm(shape)

    def start(self, memory: Memory) -> RecurrentState:
        summary = memory.summarised()
        hidden = [layer.start(summary) for layer in self.layers]  # type: ignore[operator]
        source = self.attention.read(memory.states, memory.steps) if self.attention else None
        latest = torch.zeros_like(summary)[:, None]
        return RecurrentState(hidden, summary, source, padding_mask(memory.padding), latest)

    def advance(self, tokens: Tensor, state: RecurrentState) -> Tensor:
        inputs, steps = self.embed(tokens, state.length)
        state.length += len(steps)
        if self.remind:
            inputs = inputs + self.remind(state.summary)[:, None]
        if self.feed is None:
            return self._read(inputs, steps, state)
        outputs = []  # each input needs the output before it, so no fused kernel can help
        for one, step in zip(inputs.split(1, 1), steps.split(1), strict=True):
            state.latest = self._read(one + self.feed(state.latest), step, state)
            outputs.append(state.latest)
        return torch.cat(outputs, 1)

    def _read(self, states: Tensor, steps: Tensor, state: RecurrentState) -> Tensor:
        for index, layer in enumerate(self.layers):
            states, state.hidden[index] = layer(states, state.hidden[index])
        if self.attention:
            context = self.attention(states, steps, state.source, state.source_mask)
            if self.join:
                return self.norm(self.join(torch.cat([context, states], -1)).tanh())
            states = states + context
        return self.norm(states)
