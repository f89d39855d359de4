import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ablatory.config.settings import Count, NonNegative, SharePair
from ablatory.models.parallel.base import SinglePass
from ablatory.models.parallel.stack import Slots, Stack
from ablatory.models.parts import Parts
from ablatory.models.protocols import Batch, Loss, Memory
from ablatory.nn.shape import linear
from ablatory.nn.watching import show_source


class FertilityDecoder(SinglePass):
    """Gu et al. 2018. A plan says how often to copy each source token: (rows, source_length)."""

    def __init__(
        self,
        parts: Parts,
        max_fertility: Count,
        fertility_weight: NonNegative,
        mask_diagonal: bool,
        positional_attention: bool,
        glancing: bool,
        glancing_ratio: SharePair,
    ) -> None:
        stack = Stack(parts, mask_diagonal, positional_attention)
        super().__init__(parts, stack, glancing, glancing_ratio)
        self.max_fertility, self.fertility_weight = max_fertility, fertility_weight
        self.predictor = linear(parts.shape.width, max_fertility + 1, is_head=True)

    def fertility_log_probs(self, memory: Memory) -> Tensor:
        """(rows, source_length, max_fertility + 1)"""
        return self.predictor(memory.states).float().log_softmax(-1)

    def loss(self, memory: Memory, batch: Batch, smoothing: float) -> Loss:
        assert batch.fertilities is not None, "the decoder's YAML file must need `alignments`"
        real = ~memory.padding
        log_probs, aligned = self.fertility_log_probs(memory)[real], batch.fertilities[real]
        labels = aligned.clamp(max=self.max_fertility)
        fertility = F.nll_loss(log_probs, labels, reduction="sum") / len(batch.real)
        token = self.slot_loss(memory, self.slots(memory, batch.fertilities), batch, smoothing)
        return {
            "loss": token + self.fertility_weight * fertility,
            "token": token,
            "fertility": fertility,
            "fertility_accuracy": (log_probs.argmax(-1) == aligned).float().mean(),
            "fertility_clamped": (labels != aligned).float().mean(),
        }

    def plan(self, memory: Memory, limit: int) -> Tensor:
        return self._chosen(self.fertility_log_probs(memory).argmax(-1), memory, limit)

    def mean_plan(self, memory: Memory, limit: int) -> Tensor:
        chances = self.fertility_log_probs(memory).exp()
        mean = (chances * torch.arange(chances.size(-1), device=chances.device)).sum(-1)
        return self._chosen(mean.round().long(), memory, limit)

    def plans(self, memory: Memory, limit: int, count: int) -> Tensor:
        """Each source seeds its own samples, so that its neighbours in a batch change nothing."""
        chances = self.fertility_log_probs(memory).exp()
        draws = np.zeros((len(chances), count, chances.size(1)), np.float32)
        for row, (tokens, length) in enumerate(
            zip(memory.tokens.tolist(), memory.lengths.tolist(), strict=True)
        ):
            draws[row, :, :length] = np.random.default_rng(tokens[:length]).random((count, length))
        below = chances.cumsum(-1)[:, None, :, :-1]
        samples = (below < torch.from_numpy(draws).to(chances.device)[..., None]).sum(-1)
        samples[:, 0] = chances.argmax(-1)
        return self._chosen(samples.flatten(0, 1), memory.repeat(count), limit)

    def slots(self, memory: Memory, plan: Tensor) -> Slots:
        show_source(self, "fertility", plan)
        ends = plan.cumsum(1)
        steps = torch.arange(int(ends.max()), device=plan.device).repeat(len(plan), 1)
        return self.copy(memory, torch.searchsorted(ends, steps, right=True), ends[:, -1])

    def _chosen(self, fertilities: Tensor, memory: Memory, limit: int) -> Tensor:
        barren = ((fertilities == 0) | memory.padding).all(1).sum()
        self.tally["zero_fertilities"] = self.tally["zero_fertilities"] + barren
        return within(fertilities, memory, limit)


def within(fertilities: Tensor, memory: Memory, limit: int) -> Tensor:
    """A plan of 1 to `limit` slots. If no token is to be copied, the end token is."""
    fertilities = fertilities.masked_fill(memory.padding, 0)
    barren = (fertilities.sum(1, keepdim=True) == 0).long()
    ends = (
        fertilities.scatter_add(1, memory.lengths[:, None] - 1, barren).cumsum(1).clamp(max=limit)
    )
    return ends - F.pad(ends[:, :-1], (1, 0))
