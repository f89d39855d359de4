from typing import Literal

import torch
from torch import Tensor, nn

from ablatory.config.settings import Count
from ablatory.models.embedding_stack import EmbeddingStack
from ablatory.models.parts import Parts
from ablatory.models.protocols import Memory
from ablatory.nn.layers import FeedForwardLayer, final_norm, stack
from ablatory.text.symbols import PAD


class BagEncoder(EmbeddingStack):
    """Feed-forward layers over the source's embeddings, averaged or concatenated.

    A token's state is its own embedding with that summary, so there is something to attend to.
    """

    def __init__(self, parts: Parts, pooling: Literal["mean", "concat"], max_length: Count) -> None:
        super().__init__(parts)
        shape = parts.shape
        # The matrix that takes concatenated embeddings, as one block for each position.
        blocks = (max_length, shape.width, shape.width)
        self.blocks = (
            nn.Parameter(torch.randn(blocks) / shape.width) if pooling == "concat" else None
        )
        self.layers = stack(
            shape, shape.encoder_layers, lambda: FeedForwardLayer().add_feed_forward(shape)
        )
        self.norm = final_norm(shape)

    def forward(self, source: Tensor) -> Memory:
        (embedded, _), padding = self.embed(source), source == PAD
        real = embedded.masked_fill(padding[..., None], 0)
        if self.blocks is None:
            summary = real.sum(1) / (~padding).sum(1, keepdim=True)
        else:
            summary = real.flatten(1) @ self.blocks[: source.size(1)].flatten(0, 1)
        for layer in self.layers:
            summary = layer.finish(summary)  # type: ignore[operator]
        states = self.norm(embedded + summary[:, None])
        return Memory(states, padding, source, self.norm(summary))
