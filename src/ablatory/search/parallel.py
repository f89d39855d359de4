"""The searches for decoders that write all tokens at once."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from ablatory.config.settings import Count
from ablatory.models import (
    Averaging,
    Draft,
    Memory,
    Parallel,
    Proposing,
    Refining,
    Rescoring,
    Seq2Seq,
)
from ablatory.models.batching import pad
from ablatory.nn.ranking import best_of, likeliest, log_partition
from ablatory.nn.watching import show_choice
from ablatory.text.symbols import BLANK, EOS, PAD


def read_rows(
    decoder: Parallel, labels: Tensor, padding: Tensor, dedup: bool, max_length: int
) -> list[list[int]]:
    """The output that each row of slot labels stands for."""
    rows = zip(labels.tolist(), (~padding).sum(1).tolist(), strict=True)
    outputs = [decoder.read(row[:length]) for row, length in rows]
    if dedup:
        outputs = [[token for token, _ in groupby(output)] for output in outputs]
    return [output[:max_length] for output in outputs]


def _read(decoder: Parallel, draft: Draft, dedup: bool, max_length: int) -> list[list[int]]:
    return read_rows(decoder, likeliest(draft.logits), draft.padding, dedup, max_length)


@dataclass(frozen=True)
class Argmax:
    """The likeliest plan, and the likeliest label in each slot."""

    dedup: bool
    blank_penalty: float

    def __call__(self, model: Seq2Seq, source: Tensor, max_length: int) -> list[list[int]]:
        decoder, memory = model.decoder_as(Parallel), model.encoder(source)
        draft = decoder.fill(memory, decoder.plan(memory, max_length + 1))
        draft.logits[..., BLANK] -= self.blank_penalty
        return _read(decoder, draft, self.dedup, max_length)


@dataclass(frozen=True)
class Average:
    """Each fertility's expected value, rounded."""

    dedup: bool

    def __call__(self, model: Seq2Seq, source: Tensor, max_length: int) -> list[list[int]]:
        decoder, memory = model.decoder_as(Averaging), model.encoder(source)
        draft = decoder.fill(memory, decoder.mean_plan(memory, max_length + 1))
        return _read(decoder, draft, self.dedup, max_length)


class _OverCandidates(ABC):
    samples: int

    def __call__(self, model: Seq2Seq, source: Tensor, max_length: int) -> list[list[int]]:
        memory = model.encoder(source)
        plans = model.decoder_as(Proposing).plans(memory, max_length + 1, self.samples)
        memory = memory.repeat(self.samples)
        candidates, log_probs, padding = self.candidates(model, memory, plans, max_length)
        means = log_probs.masked_fill(padding, 0).sum(1) / (~padding).sum(1)
        best = means.view(-1, self.samples).argmax(1)
        show_choice(model, best)
        return [candidates[row * self.samples + x] for row, x in enumerate(best.tolist())]

    @abstractmethod
    def candidates(
        self, model: Seq2Seq, memory: Memory, plans: Tensor, max_length: int
    ) -> tuple[list[list[int]], Tensor, Tensor]:
        """An output for each plan, and their tokens' scores with the padding."""


@dataclass(frozen=True)
class LengthBeam(_OverCandidates):
    """The decoder picks among its own candidates, by mean log-probability."""

    samples: Count
    dedup: bool

    def candidates(
        self, model: Seq2Seq, memory: Memory, plans: Tensor, max_length: int
    ) -> tuple[list[list[int]], Tensor, Tensor]:
        decoder = model.decoder_as(Proposing)
        logits, padding = decoder.fill(memory, plans)
        scores, tokens = _surest(logits)
        return read_rows(decoder, tokens, padding, self.dedup, max_length), scores, padding


@dataclass(frozen=True)
class NoisyParallel(_OverCandidates):
    """Gu et al. 2018: the teacher picks, by mean log-probability, in one pass."""

    teacher: Seq2Seq
    samples: Count
    dedup: bool

    def candidates(
        self, model: Seq2Seq, memory: Memory, plans: Tensor, max_length: int
    ) -> tuple[list[list[int]], Tensor, Tensor]:
        decoder = model.decoder_as(Proposing)
        logits, padding = decoder.fill(memory, plans)
        outputs = read_rows(decoder, likeliest(logits), padding, self.dedup, max_length)
        source = memory.tokens[:: self.samples]
        targets = pad([[*output, EOS] for output in outputs]).to(source.device)
        teachers_memory = self.teacher.encoder(source).repeat(self.samples)
        log_probs = self.teacher.decoder_as(Rescoring).log_probs(teachers_memory, targets)
        return outputs, log_probs.gather(2, targets[..., None])[..., 0], targets == PAD


@dataclass(frozen=True)
class MaskPredict(_OverCandidates):
    """Ghazvininejad et al. 2019: each pass predicts the least certain tokens again, and fewer."""

    iterations: Count
    samples: Count
    dedup: bool

    def candidates(
        self, model: Seq2Seq, memory: Memory, plans: Tensor, max_length: int
    ) -> tuple[list[list[int]], Tensor, Tensor]:
        decoder = model.decoder_as(Refining)
        logits, padding = decoder.fill(memory, plans)
        scores, tokens = _surest(logits)
        lengths = (~padding).sum(1, keepdim=True)
        passes = lengths.new_ones(len(lengths) // self.samples)
        for done in range(1, self.iterations):
            ranks = scores.masked_fill(padding, torch.inf).argsort(dim=1, stable=True).argsort(1)
            masked = ranks < lengths * (self.iterations - done) // self.iterations
            if not masked.any():
                break
            passes += masked.view(len(passes), -1).any(1)
            # A token that stays keeps its old score too.
            logits = decoder.refill(memory, plans, tokens, masked).logits
            scores[masked], tokens[masked] = _surest(logits[masked])
        model.decoder.tally["passes"] = model.decoder.tally["passes"] + passes.sum()
        return read_rows(decoder, tokens, padding, self.dedup, max_length), scores, padding


def _surest(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Each slot's greatest log-probability, and its token."""
    rows, slots = logits.flatten(0, -2), logits.shape[:-1]
    best, tokens = best_of(rows, 1)
    return (best[:, 0] - log_partition(rows)).view(slots), tokens.view(slots)
