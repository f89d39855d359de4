"""Drawing outputs at random, and choosing among them by minimum Bayes risk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ablatory.config.settings import Count, Natural, NonNegative, Positive
from ablatory.measurement import Array
from ablatory.models import Seq2Seq
from ablatory.search.stepwise import begin, forbid, length_limits, write
from ablatory.search.translate import Candidate, Ranking, count_passes, distinct
from ablatory.text.symbols import EOS, PAD

Utility = Callable[[Sequence[list[int]], Sequence[Sequence[list[int]]]], list[Array]]
"""Maps sources and their candidates to each candidate's score against every other."""


@dataclass(frozen=True, kw_only=True)
class Sample(Ranking):
    """Each source seeds its own draws, so that its neighbours in a batch change nothing."""

    temperature: Positive
    top_k: Natural
    top_p: Annotated[float, Field(gt=0, le=1)]
    seed: Natural
    max_ratio: NonNegative
    max_extra: Natural

    def ranked(
        self, model: Seq2Seq, source: Tensor, max_length: int, count: int
    ) -> list[list[Candidate]]:
        found = self.drawn(model, source, max_length, count)
        return [sorted(own, key=lambda each: -each.score) for own in found]

    def drawn(
        self, model: Seq2Seq, source: Tensor, max_length: int, count: int
    ) -> list[list[Candidate]]:
        """Draw that many for each source. A score is the model's mean log-probability."""
        limits = length_limits(source, self.max_ratio, self.max_extra, max_length)
        lots = np.zeros((len(source), count, int(limits.max()) + 1), np.float32)
        for own, tokens, limit in zip(lots, source.tolist(), limits.tolist(), strict=True):
            draws = np.random.default_rng([self.seed, *(x for x in tokens if x != PAD)])
            own[:, : limit + 1] = draws.random((count, limit + 1), np.float32)
        chance = torch.from_numpy(lots).flatten(0, 1).to(source.device)
        totals, limits = torch.zeros_like(chance[:, 0]), limits.repeat_interleave(count)

        def choose(logits: Tensor, rows: Tensor, step: int) -> Tensor:
            log_probs = logits.float().log_softmax(-1)
            tokens = self._token(forbid(log_probs.clone()), chance[rows, step])
            tokens = tokens.masked_fill(limits[rows] == step, EOS)
            totals[rows] += log_probs.gather(1, tokens[:, None])[:, 0]
            return tokens

        decoder, state = begin(model, source)
        copies = torch.arange(len(source), device=source.device).repeat_interleave(count)
        outputs = write(decoder, state.select(copies) if count > 1 else state, limits, choose)
        found = [
            Candidate(x, y / (len(x) + 1)) for x, y in zip(outputs, totals.tolist(), strict=True)
        ]
        grouped = [found[start : start + count] for start in range(0, len(found), count)]
        count_passes(model, sum(max(len(x.tokens) + 1 for x in own) for own in grouped))
        return grouped

    def _token(self, log_probs: Tensor, lots: Tensor) -> Tensor:
        """Turn (rows,) numbers between 0 and 1 into tokens, by the cumulative distribution."""
        order = None
        if self.top_k or self.top_p < 1:
            log_probs, order = log_probs.topk(min(self.top_k or 2**31, log_probs.size(1)))
        chances = (log_probs / self.temperature).softmax(-1)
        if self.top_p < 1:
            chances = chances * (chances.cumsum(-1) - chances < self.top_p)
        totals = chances.cumsum(-1)
        places = torch.searchsorted(totals, (1 - lots[:, None]) * totals[:, -1:])
        return (places if order is None else order.gather(1, places))[:, 0]


@dataclass(frozen=True)
class MinimumRisk(Sample):
    """Minimum Bayes risk: keeps the sample that scores best against all the samples."""

    utility: Utility
    metric: str
    samples: Count

    def ranked(
        self, model: Seq2Seq, source: Tensor, max_length: int, count: int
    ) -> list[list[Candidate]]:
        found = self.drawn(model, source, max_length, self.samples)
        drawn = [[each.tokens for each in own] for own in found]
        sources = [[token for token in row if token != PAD] for row in source.tolist()]
        ranked = []
        for own, utilities in zip(drawn, self.utility(sources, drawn), strict=True):
            scored = map(Candidate, own, utilities.mean(1).tolist())
            ranked.append(distinct(sorted(scored, key=lambda each: -each.score))[:count])
        return ranked
