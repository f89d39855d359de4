import torch
from torch import Tensor, nn

from ablatory.config.settings import Count, SharePair
from ablatory.models.parallel.base import SinglePass, random_ranks
from ablatory.models.parallel.stack import Slots, Stack
from ablatory.models.parts import Parts
from ablatory.models.protocols import Batch, Loss, Memory
from ablatory.nn import ctc
from ablatory.text.symbols import BLANK, PAD


class CtcDecoder(SinglePass):
    """Libovický and Helcl 2018. Each encoder state gives several slots, which may stay blank."""

    never_written = (PAD,)

    def __init__(
        self, parts: Parts, upsample: Count, glancing: bool, glancing_ratio: SharePair
    ) -> None:
        super().__init__(parts, Stack(parts, slots_per_position=upsample), glancing, glancing_ratio)
        # Tells the copies of a state apart, whatever the position encoding.
        self.copies = nn.Parameter(0.5 * torch.randn(upsample, parts.shape.width))

    def loss(self, memory: Memory, batch: Batch, smoothing: float) -> Loss:
        """CTC has no label smoothing. A target that needs more slots than it has is left out."""
        slots = self.slots(memory, self.plan(memory, limit=0))
        fits = ctc.slots_needed(batch.target, batch.lengths) <= slots.lengths
        if self.glancing and self.training:
            slots = self._glance(memory, slots, batch, fits)
        states = self.stack(memory, slots)
        total = states.sum() * 0
        if fits.any():
            sizes = slots.lengths[fits], batch.lengths[fits]
            total = ctc.output_ctc_loss(
                states[fits], self.words.weight, batch.target[fits], *sizes, BLANK
            )
        return {"loss": total / len(batch.real), "too_long": (~fits).float().mean()}

    def plan(self, memory: Memory, limit: int) -> Tensor:
        return len(self.copies) * memory.lengths

    def slots(self, memory: Memory, plan: Tensor) -> Slots:
        inputs = (memory.states[:, :, None] + self.copies).flatten(1, 2)
        return Slots(inputs, memory.tokens.repeat_interleave(len(self.copies), 1), plan)

    def read(self, labels: list[int]) -> list[int]:
        return super().read(ctc.collapse(labels, BLANK))

    def _glance(self, memory: Memory, slots: Slots, batch: Batch, fits: Tensor) -> Slots:
        """The reference's best path says what each slot should be; a blank shows what follows."""
        real = ~slots.padding
        lots = random_ranks(real)
        states, guesses = self.first_pass(memory, slots)
        logits = ctc.own_logits(states, self.words.weight.detach(), batch.target, BLANK)
        path = ctc.best_path(logits, batch.target, slots.lengths, batch.lengths)
        tokens = batch.target.gather(
            1, (path // 2).clamp(min=0).minimum(batch.lengths[:, None] - 1)
        )
        wrong = (guesses != tokens.where(path % 2 == 1, BLANK)) & real & fits[:, None]
        return self.show(slots, tokens, self.glances(lots, wrong, batch.progress))
