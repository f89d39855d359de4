"""What parallel decoders share: from a plan to slots to logits, and glancing."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor

from ablatory.models.parallel.stack import Slots, Stack
from ablatory.models.parts import Parts
from ablatory.models.protocols import Batch, Decoder, Draft, Memory
from ablatory.models.token_loss import token_loss
from ablatory.nn.ranking import likeliest
from ablatory.text.symbols import BOS, EOS, PAD


class ParallelDecoder(Decoder):
    """The end token has a slot like any other token, so no output has zero slots."""

    never_written: tuple[int, ...] = (PAD, BOS)

    def __init__(self, parts: Parts, stack: Stack) -> None:
        super().__init__()
        self.words, self.stack = parts.words, stack

    @abstractmethod
    def plan(self, memory: Memory, limit: int) -> Tensor: ...

    @abstractmethod
    def slots(self, memory: Memory, plan: Tensor) -> Slots: ...

    def fill(self, memory: Memory, plan: Tensor) -> Draft:
        return self.draft(memory, self.slots(memory, plan))

    def draft(self, memory: Memory, slots: Slots) -> Draft:
        logits = self.words.logits(self.stack(memory, slots))
        logits[..., self.never_written] = -torch.inf
        return Draft(logits, slots.padding)

    def read(self, labels: list[int]) -> list[int]:
        return [label for label in labels if label != EOS]

    def copy(self, memory: Memory, sources: Tensor, lengths: Tensor) -> Slots:
        """Slots that hold the embeddings and positions of the (rows, slots) source positions."""
        steps = torch.arange(memory.tokens.size(1), device=sources.device)
        embedded = self.stack.positions.embed(self.words(memory.tokens), memory.tokens, steps)
        sources = sources.minimum(memory.lengths[:, None] - 1)
        rows = torch.arange(len(sources), device=sources.device)[:, None]
        return Slots(embedded[rows, sources], memory.tokens[rows, sources], lengths)


class SinglePass(ParallelDecoder):
    """Can be trained with glancing (Qian et al. 2021): the worse a first pass does, the more of
    the reference a second one is shown."""

    def __init__(
        self, parts: Parts, stack: Stack, glancing: bool, glancing_ratio: Sequence[float]
    ) -> None:
        super().__init__(parts, stack)
        self.glancing, self.glancing_ratio = glancing, glancing_ratio

    def slot_loss(self, memory: Memory, slots: Slots, batch: Batch, smoothing: float) -> Tensor:
        """Return the token loss of a decoder whose first slots are the target's positions."""
        length, hidden = batch.target.size(1), None
        if self.glancing and self.training:
            real = batch.target != PAD
            lots = random_ranks(real)
            guesses = self.first_pass(memory, slots)[1][:, :length]
            shown = self.glances(lots, (guesses != batch.target) & real, batch.progress)
            slots, hidden = self.show(slots, batch.target, shown), ~shown
        states = self.stack(memory, slots)[:, :length]
        return token_loss(self.words, states, batch, smoothing, among=hidden)

    def first_pass(self, memory: Memory, slots: Slots) -> tuple[Tensor, Tensor]:
        """Return the states and the likeliest tokens, without a gradient."""
        with self.rehearsal(slots):
            states = self.stack(memory, slots)
            return states, likeliest(self.words.logits(states))

    @contextmanager
    def rehearsal(self, slots: Slots) -> Iterator[None]:
        """Compute without a gradient, under the dropout masks that the next pass will draw."""
        device = slots.inputs.device
        with torch.no_grad(), torch.random.fork_rng([device] if device.type == "cuda" else []):
            yield
        torch.clear_autocast_cache()  # weights cast without a gradient must not serve the second

    def glances(self, lots: Tensor, wrong: Tensor, progress: float, rounds: bool = False) -> Tensor:
        """Choose the positions to show: a share of each row's wrong ones, rounded or floored."""
        first, last = self.glancing_ratio
        share = first + (last - first) * progress
        return lots < (wrong.sum(1, keepdim=True) * share + 0.5 * rounds).long()

    def show(self, slots: Slots, tokens: Tensor, shown: Tensor) -> Slots:
        rest = (0, slots.inputs.size(1) - tokens.size(1))
        tokens, shown = (F.pad(each, rest) for each in (tokens, shown))
        inputs = self.words(tokens).where(shown[..., None], slots.inputs)
        return Slots(inputs, tokens.where(shown, slots.tokens), slots.lengths)


def random_ranks(allowed: Tensor) -> Tensor:
    """A random rank for each position in its row; the allowed positions come first."""
    draws = torch.rand(allowed.shape, device=allowed.device).masked_fill(~allowed, 2)
    return draws.argsort(1).argsort(1)
