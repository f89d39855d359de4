"""The searches for decoders that write token by token."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ablatory.config.settings import Count, Natural, NonNegative
from ablatory.models import Seq2Seq, State, Stepwise
from ablatory.nn.ranking import best_of, likeliest, log_partition
from ablatory.search.translate import Candidate, count_passes
from ablatory.text.symbols import BOS, EOS, PAD


def begin(model: Seq2Seq, source: Tensor) -> tuple[Stepwise[Any], State]:
    decoder: Stepwise[Any] = model.decoder_as(Stepwise)
    return decoder, decoder.start(model.encoder(source))


def length_limits(source: Tensor, ratio: float, extra: int, max_length: int) -> Tensor:
    """The most tokens that each output may have before its end token."""
    words = (source != PAD).sum(1) - 1
    return (words * ratio + extra).long().clamp(max=max_length)


def forbid(scores: Tensor, must_end: Tensor | None = None) -> Tensor:
    """Rule out, in place, padding, the start token, and all but the end in rows at their limit."""
    scores[:, PAD] = scores[:, BOS] = -torch.inf
    if must_end is not None and must_end.any():
        ending = scores[must_end, EOS]
        scores[must_end] = -torch.inf
        scores[must_end, EOS] = ending
    return scores


def write(
    decoder: Stepwise[Any],
    state: State,
    limits: Tensor,
    choose: Callable[[Tensor, Tensor, int], Tensor],
) -> list[list[int]]:
    """Write a token at a time in each row. `choose` takes the logits, their rows and the step."""
    output = limits.new_full((len(limits), int(limits.max()) + 1), EOS)
    open_rows = torch.arange(len(limits), device=limits.device)
    tokens = torch.full_like(open_rows, BOS)
    for step in range(output.size(1)):
        tokens = choose(decoder.step(tokens, state), open_rows, step)
        tokens = tokens.masked_fill(limits[open_rows] == step, EOS)
        output[open_rows, step] = tokens
        going = (tokens != EOS).nonzero()[:, 0]
        if len(going) == 0:
            break
        if len(going) < len(tokens):
            open_rows, tokens, state = open_rows[going], tokens[going], state.select(going)
    return [row[: row.index(EOS)] for row in output.tolist()]


@dataclass(frozen=True)
class Greedy:
    """Takes the likeliest token at each step."""

    max_ratio: NonNegative
    max_extra: Natural

    def __call__(self, model: Seq2Seq, source: Tensor, max_length: int) -> list[list[int]]:
        limits = length_limits(source, self.max_ratio, self.max_extra, max_length)
        outputs = write(*begin(model, source), limits, lambda logits, *_: likeliest(forbid(logits)))
        count_passes(model, sum(len(each) + 1 for each in outputs))
        return outputs


@dataclass(frozen=True)
class Beam:
    """Beam search for the best log-probability / length^length_penalty, the end token counted.

    A sentence is searched until no open hypothesis could still beat its best finished one.
    """

    beam_size: Count
    length_penalty: NonNegative
    max_ratio: NonNegative
    max_extra: Natural

    def __call__(self, model: Seq2Seq, source: Tensor, max_length: int) -> list[list[int]]:
        found = self.ranked(model, source, max_length, 1)
        return [own[0].tokens if own else [] for own in found]

    def ranked(
        self, model: Seq2Seq, source: Tensor, max_length: int, count: int
    ) -> list[list[Candidate]]:
        decoder, state = begin(model, source)
        limits = length_limits(source, self.max_ratio, self.max_extra, max_length)
        winners = source.new_full((len(source), count, int(limits.max()) + 1), EOS)
        best = torch.full((len(source), count), -torch.inf, device=source.device)

        sentences = torch.arange(len(source), device=source.device)  # those still searched
        scores = torch.zeros_like(best[:, :1])  # (sentences, beam)
        prefixes = torch.full_like(sentences, BOS)[:, None]  # (sentences * beam, length)
        for step in range(winners.size(2)):
            count_passes(model, len(sentences))
            must_end = (limits[sentences] == step).repeat_interleave(scores.size(1))
            logits = decoder.step(prefixes[:, -1], state)
            scores = scores - log_partition(logits).view_as(scores)
            scores, parents, tokens = self._extend(scores, forbid(logits, must_end))

            ended = tokens == EOS
            finished = scores.where(ended, -torch.inf) / (step + 1) ** self.length_penalty
            if ended.any():
                written = F.pad(prefixes[parents, 1:], (0, winners.size(2) - step), value=EOS)
                rivals = torch.cat([best[sentences], finished], 1)
                top, order = (x[:, :count] for x in rivals.sort(descending=True, stable=True))
                outputs = torch.cat([winners[sentences], written], 1)
                best[sentences] = top
                winners[sentences] = outputs.take_along_dim(order[..., None], 1)

            scores = scores.masked_fill(ended, -torch.inf)
            # A log-probability only falls, so its best case is to stay and be spread the widest.
            hope = scores.amax(1) / (limits[sentences] + 1) ** self.length_penalty
            going = hope > best[sentences, -1]
            if not going.any():
                break
            rows = parents[going].flatten()
            prefixes = torch.cat([prefixes[rows], tokens[going].view(-1, 1)], 1)
            sentences, scores, state = sentences[going], scores[going], state.select(rows)
        return [
            [Candidate(x[: x.index(EOS)], y) for x, y in zip(*own, strict=True) if y > -torch.inf]
            for own in zip(winners.tolist(), best.tolist(), strict=True)
        ]

    def _extend(self, scores: Tensor, logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The best continuations: their scores, parent rows and tokens, each (sentences, beam)."""
        (count, beam), each = scores.shape, min(self.beam_size, logits.size(1))
        best, tokens = best_of(logits, each)
        candidates = (best + scores.view(-1, 1)).view(count, -1)
        scores, choices = candidates.topk(min(self.beam_size, candidates.size(1)))
        first_rows = torch.arange(count, device=scores.device)[:, None] * beam
        return scores, first_rows + choices // each, tokens.view(count, -1).gather(1, choices)
