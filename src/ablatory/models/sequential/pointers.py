"""Decoders that point at their source: the pointer network, and the pointer-generator."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.config.settings import NonNegative, Share
from ablatory.models.parts import Parts
from ablatory.models.protocols import Batch, Decoder, Loss, Memory, State
from ablatory.models.sequential.base import Rows, SequentialDecoder, shifted
from ablatory.models.sequential.convolutional import ConvolutionalDecoder
from ablatory.models.sequential.recurrent import RecurrentDecoder
from ablatory.models.sequential.transformer import AutoregressiveDecoder
from ablatory.nn import SummaryOnly
from ablatory.nn.shape import linear
from ablatory.nn.watching import show_attention, show_output, watched
from ablatory.text.symbols import EOS, PAD, RESERVED

LAST_RESORT = -1e4
"""The logit of an early end. A search that is at its limit can still take it."""
FLOOR = 1e-30


def build_body(
    parts: Parts, body: Literal["transformer", "rnn", "lstm", "gru", "cnn"]
) -> SequentialDecoder[Any]:
    if body == "transformer":
        return AutoregressiveDecoder(parts)
    if body == "cnn":
        return ConvolutionalDecoder(parts, kernel=5)
    return RecurrentDecoder(parts, body, summary="first", context="concat", input_feeding=False)


class Pointing(nn.Module):
    def __init__(self, parts: Parts) -> None:
        super().__init__()
        shape = parts.cross_shape.model_copy(update={"heads": 1, "kv_heads": 1})
        self.score = parts.build_score(shape)
        self.query, self.key = (linear(shape.width, shape.key_width, 0.5**0.5) for _ in range(2))

    def forward(self, states: Tensor, keys: Tensor, padding: Tensor) -> Tensor:
        """(rows, length, source_length) logits, given `key` of the source's states."""
        scores = self.score(self.query(states)[:, None], keys[:, None])[:, 0].float()
        return scores.masked_fill(padding[:, None], -torch.inf)


@dataclass
class Path(Rows):
    body: State
    source: Tensor  # (rows, source_length)
    keys: Tensor
    taken: Tensor  # (rows, steps), the tokens so far from the start token on


class PointerDecoder(Decoder):
    """Vinyals et al. 2015: attention over the points is the output, and its choice the next input.

    Token RESERVED + i stands for point i. The source's end token is pointed at to stop.
    """

    def __init__(
        self,
        parts: Parts,
        body: Literal["transformer", "rnn", "lstm", "gru", "cnn"],
        glimpse: bool,
        task: str,
    ) -> None:
        super().__init__()
        score = parts.build_score if glimpse else SummaryOnly
        self.body = build_body(replace(parts, words=parts.source_words, build_score=score), body)
        self.point, self.tours_only = Pointing(parts), task == "tsp"

    def start(self, memory: Memory) -> Path:
        keys = self.point.key(memory.states)
        return Path(self.body.start(memory), memory.tokens, keys, memory.tokens[:, :0])

    def step(self, tokens: Tensor, state: Path) -> Tensor:
        return self._logits(tokens[:, None], state)[:, 0]

    def log_probs(self, memory: Memory, target: Tensor) -> Tensor:
        return self._logits(shifted(target), self.start(memory)).log_softmax(-1)

    def loss(self, memory: Memory, batch: Batch, smoothing: float) -> Loss:
        """Return the loss without label smoothing, which would fall on ruled-out outputs."""
        log_probs = self.log_probs(memory, batch.target).flatten(0, 1)[batch.real]
        return {"loss": F.nll_loss(log_probs, batch.target.flatten()[batch.real])}

    def _logits(self, tokens: Tensor, state: Path) -> Tensor:
        source, state.taken = state.source, torch.cat([state.taken, tokens], 1)
        chosen = source.gather(1, (tokens - RESERVED).clamp(0, source.size(1) - 1))
        states = self.body.advance(chosen.where(tokens >= RESERVED, tokens), state.body)
        scores = self.point(states, state.keys, source == PAD)
        is_point = source[:, None] >= RESERVED
        ending = scores.masked_fill(is_point, -torch.inf).amax(-1, keepdim=True)
        if self.tours_only:
            open_cities, complete = (x[:, -tokens.size(1) :] for x in _next_in_tour(state))
            is_point, ending = is_point & open_cities, ending.where(complete, LAST_RESORT)
        points = scores.masked_fill(~is_point, -torch.inf)
        if watched(self):
            weights = points.where(source[:, None] != EOS, ending).softmax(-1)
            show_attention(self, weights[:, None], "pointer")
        return F.pad(torch.cat([ending, points], -1), (EOS, 0), value=-torch.inf)


def _next_in_tour(state: Path) -> tuple[Tensor, Tensor]:
    """Return for each step the cities that may come next, and whether the tour is closed."""
    steps = torch.arange(state.taken.size(1), device=state.taken.device)
    cities = RESERVED + torch.arange(state.source.size(1), device=steps.device)
    visits = (state.taken[..., None] == cities).cumsum(1)
    left = (state.source >= RESERVED).sum(1)[:, None, None] - steps[:, None]
    first = visits[:, 1:2] > 0 if len(steps) > 1 else visits > 0
    return (visits == 0) & (left > 0) | first & (left == 0), left < 0


@dataclass
class CopyState(Rows):
    body: State
    source: Tensor  # (rows, source_length)
    states: Tensor
    keys: Tensor
    covered: Tensor  # (rows, source_length), the attention of all steps so far


class Prediction(NamedTuple):
    """Each field has a row for each token."""

    states: Tensor
    generating: Tensor  # (tokens, 1), the gate
    attention: Tensor  # (tokens, source_length)
    source: Tensor
    overlap: Tensor  # (tokens,), of this attention with the steps before


class PointerGenerator(Decoder):
    """See et al. 2017: a gate mixes the vocabulary's distribution with attention to the source."""

    def __init__(
        self,
        parts: Parts,
        body: Literal["transformer", "rnn", "lstm", "gru", "cnn"],
        coverage: bool,
        coverage_weight: NonNegative,
        coverage_from: Share,
    ) -> None:
        super().__init__()
        self.body, self.point = build_body(parts, body), Pointing(parts)
        self.gate = linear(3 * parts.shape.width, 1, gain=0.1, is_head=True)
        self.recall = nn.Parameter(torch.zeros(())) if coverage else None
        self.coverage_weight, self.coverage_from = coverage_weight, coverage_from

    def start(self, memory: Memory) -> CopyState:
        keys, covered = self.point.key(memory.states), torch.zeros_like(memory.tokens).float()
        return CopyState(self.body.start(memory), memory.tokens, memory.states, keys, covered)

    def step(self, tokens: Tensor, state: CopyState) -> Tensor:
        return self._mix(self.predict(tokens[:, None], state))

    def log_probs(self, memory: Memory, target: Tensor) -> Tensor:
        return self._mix(self.predict(shifted(target), self.start(memory))).unflatten(
            0, target.shape
        )

    def loss(self, memory: Memory, batch: Batch, smoothing: float) -> Loss:
        """The coverage loss joins late, as in the paper: from the start, it would hurt."""
        everywhere = self.predict(shifted(batch.target), self.start(memory))
        real = Prediction(*(each.index_select(0, batch.real) for each in everywhere))
        log_probs, target = self._mix(real), batch.target.flatten()[batch.real]
        token = torch.lerp(F.nll_loss(log_probs, target), -log_probs.mean(), smoothing)
        losses = {"loss": token, "copying": 1 - real.generating.mean()}
        if self.recall is None:
            return losses
        weight = self.coverage_weight * self.training * (batch.progress >= self.coverage_from)
        overlap = real.overlap.mean()
        return losses | {"loss": token + weight * overlap, "token": token, "coverage": overlap}

    def predict(self, tokens: Tensor, state: CopyState) -> Prediction:
        states = self.body.advance(tokens, state.body)
        attention, overlap = self._attend(
            self.point(states, state.keys, state.source == PAD), state
        )
        seen = [attention @ state.states.float(), states, self.body.words(tokens)]
        generating = self.gate(torch.cat(seen, -1)).float().sigmoid()
        if watched(self):
            show_attention(self, attention[:, None], "copy")
            show_output(self, "copying", 1 - generating[..., 0])
        source = state.source[:, None].expand_as(attention)
        return Prediction(
            *(x.flatten(0, 1) for x in (states, generating, attention, source, overlap))
        )

    def _attend(self, scores: Tensor, state: CopyState) -> tuple[Tensor, Tensor]:
        if self.recall is None:
            return scores.softmax(-1), scores.new_zeros(scores.shape[:2])
        attention, overlap = [], []
        for step in scores.unbind(1):
            attention.append((step + self.recall * state.covered).softmax(-1))
            overlap.append(attention[-1].minimum(state.covered).sum(-1))
            state.covered = state.covered + attention[-1]
        return torch.stack(attention, 1), torch.stack(overlap, 1)

    def _mix(self, found: Prediction) -> Tensor:
        """(tokens, vocabulary) log-probabilities. A repeated word sums its places' mass."""
        generated = found.generating * self.body.words.logits(found.states).float().softmax(-1)
        mixed = generated.scatter_add(1, found.source, (1 - found.generating) * found.attention)
        return (mixed + FLOOR).log()
