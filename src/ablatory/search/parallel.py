"""The searches for decoders that write all tokens at once."""

from abc import abstractmethod
from dataclasses import dataclass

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
from ablatory.nn.ranking import likeliest, surest
from ablatory.nn.watching import show_choice
from ablatory.search.translate import Candidate, Ranking, count_passes, distinct, without_repeats
from ablatory.text.symbols import BLANK, EOS, PAD


def read_rows(
    decoder: Parallel, labels: Tensor, padding: Tensor, dedup: bool, max_length: int
) -> list[list[int]]:
    """The output that each row of slot labels stands for."""
    rows = zip(labels.tolist(), (~padding).sum(1).tolist(), strict=True)
    outputs = [decoder.read(row[:length]) for row, length in rows]
    return [output[:max_length] for output in (without_repeats(outputs) if dedup else outputs)]


def _read(decoder: Parallel, draft: Draft, dedup: bool, max_length: int) -> list[list[int]]:
    return read_rows(decoder, likeliest(draft.logits), draft.padding, dedup, max_length)


@dataclass(frozen=True)
class Argmax:
    """Takes the likeliest plan, and the likeliest label in each slot."""

    dedup: bool
    blank_penalty: float

    def __call__(self, model: Seq2Seq, source: Tensor, max_length: int) -> list[list[int]]:
        decoder, memory = model.decoder_as(Parallel), model.encoder(source)
        draft = decoder.fill(memory, decoder.plan(memory, max_length + 1))
        draft.logits[..., BLANK] -= self.blank_penalty
        count_passes(model, len(source))
        return _read(decoder, draft, self.dedup, max_length)


@dataclass(frozen=True)
class Average:
    """Plans with each fertility's expected value, rounded."""

    dedup: bool

    def __call__(self, model: Seq2Seq, source: Tensor, max_length: int) -> list[list[int]]:
        decoder, memory = model.decoder_as(Averaging), model.encoder(source)
        draft = decoder.fill(memory, decoder.mean_plan(memory, max_length + 1))
        count_passes(model, len(source))
        return _read(decoder, draft, self.dedup, max_length)


class OverCandidates(Ranking):
    """Fills several plans for each source, and keeps the output of the best mean score."""

    samples: int

    def ranked(
        self, model: Seq2Seq, source: Tensor, max_length: int, count: int
    ) -> list[list[Candidate]]:
        memory = model.encoder(source)
        plans = model.decoder_as(Proposing).plans(memory, max_length + 1, self.samples)
        memory = memory.repeat(self.samples)
        count_passes(model, len(source))
        outputs, log_probs, padding = self.candidates(model, memory, plans, max_length)
        means = log_probs.masked_fill(padding, 0).sum(1) / (~padding).sum(1)
        scores, order = means.view(-1, self.samples).sort(dim=1, descending=True, stable=True)
        show_choice(model, order[:, 0])
        return [
            distinct(
                Candidate(outputs[row * self.samples + x], y) for x, y in zip(*own, strict=True)
            )[:count]
            for row, own in enumerate(zip(order.tolist(), scores.tolist(), strict=True))
        ]

    @abstractmethod
    def candidates(
        self, model: Seq2Seq, memory: Memory, plans: Tensor, max_length: int
    ) -> tuple[list[list[int]], Tensor, Tensor]:
        """An output for each plan, and their tokens' scores with the padding."""


@dataclass(frozen=True)
class LengthBeam(OverCandidates):
    """The decoder picks among its own candidates, by mean log-probability."""

    samples: Count
    dedup: bool

    def candidates(
        self, model: Seq2Seq, memory: Memory, plans: Tensor, max_length: int
    ) -> tuple[list[list[int]], Tensor, Tensor]:
        decoder = model.decoder_as(Proposing)
        logits, padding = decoder.fill(memory, plans)
        scores, tokens = surest(logits)
        return read_rows(decoder, tokens, padding, self.dedup, max_length), scores, padding


@dataclass(frozen=True)
class NoisyParallel(OverCandidates):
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
class MaskPredict(OverCandidates):
    """Ghazvininejad et al. 2019: each pass predicts the least certain tokens again, and fewer."""

    iterations: Count
    samples: Count
    dedup: bool

    def candidates(
        self, model: Seq2Seq, memory: Memory, plans: Tensor, max_length: int
    ) -> tuple[list[list[int]], Tensor, Tensor]:
        decoder = model.decoder_as(Refining)
        logits, padding = decoder.fill(memory, plans)
        scores, tokens = surest(logits)
        lengths = (~padding).sum(1, keepdim=True)
        for done in range(1, self.iterations):
            ranks = scores.masked_fill(padding, torch.inf).argsort(dim=1, stable=True).argsort(1)
            masked = ranks < lengths * (self.iterations - done) // self.iterations
            if not masked.any():
                break
            count_passes(model, masked.view(len(masked) // self.samples, -1).any(1).sum())
            # A token that stays keeps its old score too.
            logits = decoder.refill(memory, plans, tokens, masked).logits
            scores[masked], tokens[masked] = surest(logits[masked])
        return read_rows(decoder, tokens, padding, self.dedup, max_length), scores, padding
