"""Decoders that predict the target's length: in one pass, or by filling in masks."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.config.settings import Count, NonNegative, SharePair
from ablatory.models.parallel.base import ParallelDecoder, SinglePass, random_ranks
from ablatory.models.parallel.stack import Slots, Stack
from ablatory.models.parts import Parts
from ablatory.models.protocols import Batch, Draft, Loss, Memory
from ablatory.models.token_loss import token_loss
from ablatory.nn.shape import linear
from ablatory.text.symbols import PAD

RDM_STEPS = 50


class LengthPredictor(nn.Module):
    """Classifies by how much the target is longer than the source, from the encoder's summary."""

    def __init__(self, width: int, max_offset: int, weight: float) -> None:
        super().__init__()
        self.max_offset, self.weight = max_offset, weight
        self.classify = linear(width, 2 * max_offset + 1, is_head=True)

    def forward(self, memory: Memory) -> Tensor:
        return self.classify(memory.summarised()).float()

    def add_loss(self, token: Tensor, memory: Memory, batch: Batch) -> Loss:
        logits, labels = self(memory), batch.lengths - memory.lengths + self.max_offset
        length = F.cross_entropy(logits, labels, reduction="sum") / len(batch.real)
        return {
            "loss": token + self.weight * length,
            "token": token,
            "length": length,
            "length_accuracy": (logits.argmax(-1) == labels).float().mean(),
        }

    def lengths(self, memory: Memory, limit: int, count: int) -> Tensor:
        """Return for each row its likeliest length, then one more, one less, two more, …"""
        best = (memory.lengths + self(memory).argmax(-1) - self.max_offset).clamp(1, limit)
        ranks = torch.arange(count, device=best.device)
        around = torch.where(ranks % 2 == 1, (ranks + 1) // 2, -ranks // 2)
        return (best[:, None] + around).clamp(1, limit).flatten()


class LengthDecoder(SinglePass):
    """A plan is a length, over which the source is copied evenly."""

    def __init__(
        self,
        parts: Parts,
        max_offset: Count,
        length_weight: NonNegative,
        mask_diagonal: bool,
        positional_attention: bool,
        glancing: bool,
        glancing_ratio: SharePair,
    ) -> None:
        stack = Stack(parts, mask_diagonal, positional_attention)
        super().__init__(parts, stack, glancing, glancing_ratio)
        self.predictor = LengthPredictor(parts.shape.width, max_offset, length_weight)

    def loss(self, memory: Memory, batch: Batch, smoothing: float) -> Loss:
        token = self.slot_loss(memory, self.slots(memory, batch.lengths), batch, smoothing)
        return self.predictor.add_loss(token, memory, batch)

    def plan(self, memory: Memory, limit: int) -> Tensor:
        return self.plans(memory, limit, 1)

    def plans(self, memory: Memory, limit: int, count: int) -> Tensor:
        return self.predictor.lengths(memory, limit, count)

    def slots(self, memory: Memory, plan: Tensor) -> Slots:
        middles = 2 * torch.arange(int(plan.max()), device=plan.device) + 1
        return self.copy(memory, middles * memory.lengths[:, None] // (2 * plan[:, None]), plan)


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
            masked = masked & (random_ranks(masked) < counts[:, None])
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


class DiffusionDecoder(MaskedDecoder):
    """Masked diffusion: each token is masked by itself, at a rate that is drawn for its sentence.

    A masked token weighs 1 - rate with `rdm` (Zheng et al. 2023), and 1 / rate with `llada`
    (Nie et al. 2025), which bounds the likelihood.
    """

    def __init__(
        self,
        parts: Parts,
        max_offset: Count,
        length_weight: NonNegative,
        objective: Literal["rdm", "llada"],
    ) -> None:
        super().__init__(parts, max_offset, length_weight)
        self.objective = objective

    def loss(self, memory: Memory, batch: Batch, smoothing: float) -> Loss:
        if not self.training:
            return super().loss(memory, batch, smoothing)
        target, rows = batch.target, len(batch.target)
        # Rates that are spread evenly over a batch make its loss less noisy.
        turns = torch.randperm(rows, device=target.device) + torch.rand((), device=target.device)
        if self.objective == "rdm":
            steps = (turns / rows * RDM_STEPS).floor().clamp(max=RDM_STEPS - 1)
            rates, weights = (steps + 1) / RDM_STEPS, 1 - steps / RDM_STEPS
        else:
            rates = (turns / rows).clamp(min=1e-3)
            weights = 1 / rates
        masked = (torch.rand(target.shape, device=target.device) < rates[:, None]) & (target != PAD)
        states = self.stack(memory, self._masking(target, masked, batch.lengths))
        logits = self.words.logits(states[masked]).float()
        losses = F.cross_entropy(
            logits, target[masked], reduction="none", label_smoothing=smoothing
        )
        token = (losses * weights[:, None].expand_as(masked)[masked]).sum() / len(batch.real)
        return self.predictor.add_loss(token, memory, batch)
