"""The Directed Acyclic Transformer of Huang et al. 2022."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.config.settings import Count, SharePair
from ablatory.models.parallel.base import SinglePass, random_ranks
from ablatory.models.parallel.stack import Slots, Stack
from ablatory.models.parts import Parts
from ablatory.models.protocols import Batch, Graph, Loss, Memory
from ablatory.nn import Shape, dag
from ablatory.nn.kernels import kernels_for
from ablatory.nn.loss import output_log_partition
from ablatory.nn.positions import waves
from ablatory.nn.ranking import likeliest, surest
from ablatory.nn.shape import linear
from ablatory.text.symbols import BLANK, BOS, PAD


class Links(nn.Module):
    """Each vertex attends to those after it, and gates mix the heads into one distribution."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads, inner = shape.heads, shape.heads * shape.key_width
        self.query, self.key = (linear(2 * shape.width, inner, 0.5**0.5) for _ in range(2))
        self.gate = linear(2 * shape.width, shape.heads, is_head=True)

    def forward(self, states: Tensor, sizes: Tensor) -> Tensor:
        """(rows, vertices, width) states -> (rows, vertices, vertices) log-probabilities."""
        steps = torch.arange(states.size(1), device=states.device)
        places = waves(steps, states.size(2), 10_000).to(states.dtype).expand_as(states)
        inputs = torch.cat([states, places], -1)
        queries, keys = (
            x(inputs).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for x in (self.query, self.key)
        )
        gates = self.gate(inputs).float().softmax(-1).mT[..., None]  # (rows, heads, vertices, 1)
        barred = (steps <= steps[:, None]) | (steps >= sizes[:, None, None])
        with torch.autocast(states.device.type, enabled=False):
            scores = queries.float() @ keys.float().mT * queries.size(-1) ** -0.5
        chances = (scores.masked_fill(barred[:, None], dag.NEVER).softmax(-1) * gates).sum(1)
        return chances.clamp(min=1e-30).log().masked_fill(barred, dag.NEVER)


class DagDecoder(SinglePass):
    """Its slots are the vertices of a graph, and an output is a path through some of them."""

    def __init__(
        self,
        parts: Parts,
        upsample: Count,
        copy_source: bool,
        glancing: bool,
        glancing_ratio: SharePair,
        glancing_pins: bool,
    ) -> None:
        super().__init__(parts, Stack(parts, slots_per_position=upsample), glancing, glancing_ratio)
        self.copy_source, self.glancing_pins = copy_source, glancing_pins
        self.copies = nn.Parameter(0.5 * torch.randn(upsample, parts.shape.width))
        self.links = Links(parts.shape)

    def plan(self, memory: Memory, limit: int) -> Tensor:
        return len(self.copies) * memory.lengths

    def slots(self, memory: Memory, plan: Tensor) -> Slots:
        states = memory.states if self.copy_source else 0 * memory.states
        inputs = (states[:, :, None] + self.copies).flatten(1, 2)
        return Slots(inputs, memory.tokens.repeat_interleave(len(self.copies), 1), plan)

    def graph(self, memory: Memory) -> Graph:
        slots = self.slots(memory, self.plan(memory, limit=0))
        states = self.stack(memory, slots)
        rows = max(1, kernels_for(states.device).logits_per_chunk // len(self.words.weight))
        chunks = [self._surest(chunk) for chunk in states.flatten(0, 1).split(rows)]
        scores, tokens = (torch.cat(x).view(states.shape[:2]) for x in zip(*chunks, strict=True))
        return Graph(scores, tokens, self.links(states, slots.lengths), slots.lengths)

    def _surest(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Return each vertex's best log-probability and token. All logits would take gigabytes."""
        logits = self.words.logits(states)
        logits[..., self.never_written] = -torch.inf
        return surest(logits)

    def read(self, labels: list[int]) -> list[int]:
        """A vertex that the path skips is blank."""
        return super().read([label for label in labels if label != BLANK])

    def loss(self, memory: Memory, batch: Batch, smoothing: float) -> Loss:
        """Return the loss over all paths, unsmoothed. Targets that do not fit are left out."""
        slots = self.slots(memory, self.plan(memory, limit=0))
        target, lengths = F.pad(batch.target, (1, 0), value=BOS), batch.lengths + 1
        fits, barred = lengths <= slots.lengths, None
        if self.glancing and self.training:
            slots, barred = self._glance(memory, slots, target, fits, batch.progress)
        states = self.stack(memory, slots)
        emissions = self._emissions(states, target)
        if barred is not None and self.glancing_pins:
            emissions = emissions.masked_fill(barred, dag.NEVER)
        links = self.links(states, slots.lengths)
        # A row that does not fit is given a path of one vertex, which then does not count.
        found = dag.log_likelihood(
            emissions, links, lengths.where(fits, 1), slots.lengths.where(fits, 1)
        )
        return {"loss": -(found * fits).sum() / len(batch.real), "too_long": (~fits).float().mean()}

    def _emissions(self, states: Tensor, target: Tensor) -> Tensor:
        """Return the (rows, length, vertices) log-probabilities of the target's tokens."""
        weight = self.words.weight
        log_partition = output_log_partition(states.flatten(0, 1), weight).view(len(states), 1, -1)
        return F.embedding(target, weight) @ states.mT - log_partition

    def _glance(
        self, memory: Memory, slots: Slots, target: Tensor, fits: Tensor, progress: float
    ) -> tuple[Slots, Tensor]:
        """Show some tokens of the reference's best path, and bar those from other vertices."""
        real = (target != PAD) & fits[:, None]
        lots = random_ranks(real)
        with self.rehearsal(slots):
            states = self.stack(memory, slots)
            links, lengths = self.links(states, slots.lengths), (target != PAD).sum(1)
            path = dag.best_path(self._emissions(states, target), links, lengths, slots.lengths)
            on_path = self.words.logits(states.take_along_dim(path[..., None], 1))
        shown = self.glances(lots, (likeliest(on_path) != target) & real, progress, rounds=True)
        vertices = torch.arange(slots.inputs.size(1), device=path.device)
        placed = (path[..., None] == vertices) & shown[..., None]  # (rows, length, vertices)
        tokens, is_shown = (placed * target[..., None]).sum(1), placed.any(1)
        return self.show(slots, tokens, is_shown), shown[..., None] & ~placed
