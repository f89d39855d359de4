from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.config.settings import NonNegative, Share
from ablatory.models.parts import Parts
from ablatory.models.protocols import Batch, Decoder, Loss, Memory, State
from ablatory.models.sequential.base import Rows, shifted
from ablatory.models.sequential.pointing import Pointing, build_body
from ablatory.nn.initial import linear
from ablatory.nn.watching import show_attention, show_output, watched
from ablatory.text.symbols import PAD

FLOOR = 1e-30


@dataclass
class Copying(Rows):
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
        self.gate = linear(3 * parts.shape.width, 1, gain=0.1)
        self.recall = nn.Parameter(torch.zeros(())) if coverage else None
        self.coverage_weight, self.coverage_from = coverage_weight, coverage_from

    def start(self, memory: Memory) -> Copying:
        keys, covered = self.point.key(memory.states), torch.zeros_like(memory.tokens).float()
        return Copying(self.body.start(memory), memory.tokens, memory.states, keys, covered)

    def step(self, tokens: Tensor, state: Copying) -> Tensor:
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

    def predict(self, tokens: Tensor, state: Copying) -> Prediction:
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

    def _attend(self, scores: Tensor, state: Copying) -> tuple[Tensor, Tensor]:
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
