import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.config.settings import Count
from ablatory.models.embedding_stack import EmbeddingStack
from ablatory.models.parts import Parts
from ablatory.models.protocols import Memory
from ablatory.nn import Shape
from ablatory.nn.convolution import GatedConvolution
from ablatory.nn.layers import Residual, final_norm, stack
from ablatory.text.symbols import PAD


class Layer(nn.Module):
    def __init__(self, shape: Shape, kernel: int) -> None:
        super().__init__()
        self.convolve, self.around = GatedConvolution(shape.width, kernel), Residual(shape)
        self.margins = (0, 0, (kernel - 1) // 2, kernel // 2)

    def forward(self, states: Tensor, padding: Tensor) -> Tensor:
        def convolve(x: Tensor) -> Tensor:
            return self.convolve(F.pad(x.masked_fill(padding[..., None], 0), self.margins))

        return self.around(states, convolve)


class ConvolutionalEncoder(EmbeddingStack):
    """Gehring et al. 2017: gated convolutions over a window around each token."""

    def __init__(self, parts: Parts, kernel: Count) -> None:
        super().__init__(parts)
        self.layers = stack(
            parts.shape, parts.shape.encoder_layers, lambda: Layer(parts.shape, kernel)
        )
        self.norm = final_norm(parts.shape)

    def forward(self, source: Tensor) -> Memory:
        (states, _), padding = self.embed(source), source == PAD
        for layer in self.layers:
            states = layer(states, padding)
        return Memory(self.norm(states), padding, source)
