import torch
from torch import Tensor, nn

from ablatory.config.settings import Count, NonNegative
from ablatory.models.parallel.base import ParallelDecoder, draw_lots
from ablatory.models.parallel.length import LengthPredictor
from ablatory.models.parallel.stack import Slots, Stack
from ablatory.models.parts import Parts
from ablatory.models.protocols import Batch, Draft, Loss, Memory
from ablatory.models.token_loss import token_loss
from ablatory.text.symbols import PAD


class MaskedDecoder(ParallelDecoder):
    """The conditional masked language model of Ghazvininejad et al. 2019. A plan is a length."""

    def __init__(self, parts: Parts, max_offset: Count, length_weight: NonNegative) -> None:
        super().__init__(parts, Stack(parts))
        self.predictor = LengthPredictor(parts.shape.width, max_offset, length_weight)
        self.mask = nn.Parameter(0.5 * torch.randn(parts.shape.width))

    def loss(self, memory: Memory, batch: Batch, smoothing: float) -> Loss:
        """Training masks from one token to all. Validation masks all, so that its loss repeats."""
        masked, lengths = batch.target != PAD, batch.lengths
        if self.training:
            counts = (torch.rand(lengths.shape, device=lengths.device) * lengths).long() + 1
            masked = masked & (draw_lots(masked) < counts[:, None])
        states = self.stack(memory, self._masking(batch.target, masked, lengths))
        token = token_loss(self.words, states, batch, smoothing, among=masked)
        return self.predictor.add_loss(token, memory, batch)

    def plan(self, memory: Memory, limit: int) -> Tensor:
        return self.plans(memory, limit, 1)

    def plans(self, memory: Memory, limit: int, count: int) -> Tensor:
        return self.predictor.lengths(memory, limit, count)

    def slots(self, memory: Memory, plan: Tensor) -> Slots:
        tokens = plan.new_full((len(plan), int(plan.max())), PAD)
        return self._masking(tokens, tokens == PAD, plan)

    def refill(self, memory: Memory, plan: Tensor, tokens: Tensor, masked: Tensor) -> Draft:
        return self.draft(memory, self._masking(tokens, masked, plan))

    def _masking(self, tokens: Tensor, masked: Tensor, lengths: Tensor) -> Slots:
        inputs = self.mask.where(masked[..., None], self.words(tokens))
        return Slots(inputs, tokens.masked_fill(masked, PAD), lengths)
