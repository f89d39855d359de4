from itertools import takewhile

import torch
from torch import Tensor

from ablatory.config.settings import Count, Natural, NonNegative, SharePair
from ablatory.models.parallel.base import SinglePass
from ablatory.models.parallel.stack import Slots, Stack
from ablatory.models.parts import Parts
from ablatory.models.protocols import Batch, Loss, Memory
from ablatory.text.symbols import EOS


class EndDecoder(SinglePass):
    """Fills more slots than it should need, and is read up to its first end token.

    Slot t holds source token t, and the slots beyond the source hold its end token.
    """

    def __init__(
        self,
        parts: Parts,
        slots_ratio: NonNegative,
        slots_extra: Natural,
        max_slots: Count,
        mask_diagonal: bool,
        positional_attention: bool,
        glancing: bool,
        glancing_ratio: SharePair,
    ) -> None:
        stack = Stack(parts, mask_diagonal, positional_attention)
        super().__init__(parts, stack, glancing, glancing_ratio)
        self.slots_ratio, self.slots_extra, self.max_slots = slots_ratio, slots_extra, max_slots

    def loss(self, memory: Memory, batch: Batch, smoothing: float) -> Loss:
        usual = self.plan(memory, self.max_slots)
        slots = self.slots(memory, usual.maximum(batch.lengths))
        return {
            "loss": self.slot_loss(memory, slots, batch, smoothing),
            "too_long": (batch.lengths > usual).float().mean(),
        }

    def plan(self, memory: Memory, limit: int) -> Tensor:
        wanted = (memory.lengths * self.slots_ratio + self.slots_extra).long()
        return wanted.clamp(1, self.max_slots)

    def slots(self, memory: Memory, plan: Tensor) -> Slots:
        steps = torch.arange(int(plan.max()), device=plan.device)
        return self.copy(memory, steps.expand(len(plan), -1), plan)

    def read(self, labels: list[int]) -> list[int]:
        return list(takewhile(lambda label: label != EOS, labels))
