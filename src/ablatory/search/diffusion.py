"""The searches of masked diffusion, which begin with masks alone and take them off in turns."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from ablatory.config.settings import Count, Natural
from ablatory.models import Memory, Refining, Seq2Seq
from ablatory.nn.ranking import surest
from ablatory.search.parallel import OverCandidates, read_rows
from ablatory.search.translate import count_passes


class _Unmasking(OverCandidates):
    """Finishes a block of `block` slots before the next, from the left. With 0, all are one."""

    block: int
    refresh: bool
    dedup: bool

    @abstractmethod
    def masks_after(self, passes: Tensor, scores: Tensor, block: Tensor, masked: Tensor) -> Tensor:
        """Choose among the (rows, slots) `block` those to mask, after (rows, 1) passes on it."""

    def candidates(
        self, model: Seq2Seq, memory: Memory, plans: Tensor, max_length: int
    ) -> tuple[list[list[int]], Tensor, Tensor]:
        decoder = model.decoder_as(Refining)
        logits, padding = decoder.fill(memory, plans)
        scores, tokens = surest(logits)
        slots = torch.arange(padding.size(1), device=padding.device)
        numbers = slots // (self.block or len(slots))
        masked, passes = ~padding, torch.ones_like(tokens[:, :1])
        while True:
            current = numbers[masked.int().argmax(1, keepdim=True)]
            block = (numbers == current) & ~padding & masked.any(1, keepdim=True)
            masked = self.masks_after(passes, scores, block, masked).where(block, masked)
            passes = (passes + 1).where((masked & block).any(1, keepdim=True), 1)
            if not (busy := masked.any(1, keepdim=True)).any():
                break
            count_passes(model, busy.view(-1, self.samples).any(1).sum())
            logits = decoder.refill(memory, plans, tokens, masked).logits
            if self.refresh:
                held = logits.float().log_softmax(-1).gather(2, tokens[..., None])[..., 0]
                scores = held.where(busy, scores)
            scores[masked], tokens[masked] = surest(logits[masked])
        return read_rows(decoder, tokens, padding, self.dedup, max_length), scores, padding


@dataclass(frozen=True)
class Denoise(_Unmasking):
    """Zheng et al. 2023: the least confident slots stay masked, and fewer after each pass.

    With `refresh`, a filled slot gets a new confidence in each pass, and may be masked again.
    """

    iterations: Count
    samples: Count
    block: Natural
    refresh: bool
    dedup: bool

    def masks_after(self, passes: Tensor, scores: Tensor, block: Tensor, masked: Tensor) -> Tensor:
        size = block.sum(1, keepdim=True)
        rounds = size.clamp(1, self.iterations) if self.block else self.iterations
        left = (size * (passes * math.pi / 2 / rounds).cos()).long()
        rivals = block if self.refresh else block & masked
        return scores.masked_fill(~rivals, torch.inf).argsort(dim=1, stable=True).argsort(1) < left


@dataclass(frozen=True)
class Threshold(_Unmasking):
    """Wu et al. 2025: each pass fills the masks that reach a probability, and always the surest."""

    threshold: Annotated[float, Field(gt=0, le=1)]
    samples: Count
    block: Natural
    dedup: bool
    refresh = False

    def masks_after(self, passes: Tensor, scores: Tensor, block: Tensor, masked: Tensor) -> Tensor:
        surest_slot = scores.masked_fill(~(block & masked), -torch.inf).argmax(1, keepdim=True)
        return (masked & (scores < math.log(self.threshold))).scatter(1, surest_slot, False)
