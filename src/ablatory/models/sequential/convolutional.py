from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ablatory.config.settings import Count
from ablatory.models.parts import EmbeddingStack, Parts
from ablatory.models.protocols import Memory
from ablatory.models.sequential.base import Rows, SequentialDecoder
from ablatory.nn.attention import KeyValues, padding_mask
from ablatory.nn.convolution import GatedConvolution
from ablatory.nn.layers import Residual, final_norm, stack


@dataclass
class Window(Rows):
    source: KeyValues
    past: Tensor  # (rows, kernel - 1, width), the layer's latest inputs


@dataclass
class Windows(Rows):
    layers: list[Window]
    source_mask: Tensor
    length: int = 0


class Layer(nn.Module):
    def __init__(self, parts: Parts, kernel: int) -> None:
        super().__init__()
        shape = parts.shape
        self.convolve = GatedConvolution(shape.width, kernel)
        self.around_convolution = Residual(shape)
        self.attention, self.around_attention = parts.cross_attention(), Residual(shape)

    def start(self, memory: Memory) -> Window:
        rows, _, width = memory.states.shape
        past = memory.states.new_zeros(rows, self.convolve.kernel - 1, width)
        return Window(self.attention.read(memory.states, memory.steps), past)

    def forward(self, states: Tensor, steps: Tensor, window: Window, mask: Tensor) -> Tensor:
        def convolve(x: Tensor) -> Tensor:
            seen = torch.cat([window.past, x], 1)
            window.past = seen[:, x.size(1) :]
            return self.convolve(seen)

        states = self.around_convolution(states, convolve)
        return self.around_attention(
            states, lambda x: self.attention(x, steps, window.source, mask)
        )


class ConvolutionalDecoder(EmbeddingStack, SequentialDecoder[Windows]):
    """Gehring et al. 2017: gated convolutions over the latest tokens; every layer attends."""

    def __init__(self, parts: Parts, kernel: Count) -> None:
        super().__init__(parts)
        self.layers = stack(parts.shape, parts.shape.decoder_layers, lambda: Layer(parts, kernel))
        self.norm = final_norm(parts.shape)

    def start(self, memory: Memory) -> Windows:
        layers: list[Layer] = list(self.layers)  # type: ignore[arg-type]
        memory = memory.seen_by(layers[0].attention)
        return Windows([layer.start(memory) for layer in layers], padding_mask(memory.padding))

    def advance(self, tokens: Tensor, state: Windows) -> Tensor:
        states, steps = self.embed(tokens, state.length)
        state.length += len(steps)
        for layer, window in zip(self.layers, state.layers, strict=True):
            states = layer(states, steps, window, state.source_mask)
        return self.norm(states)
