from dataclasses import dataclass, replace
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ablatory.models.parts import Parts
from ablatory.models.protocols import Batch, Decoder, Loss, Memory, State
from ablatory.models.sequential.base import Rows, shifted
from ablatory.models.sequential.pointing import Pointing, build_body
from ablatory.nn import SummaryOnly
from ablatory.nn.watching import show_attention, watched
from ablatory.text.symbols import EOS, PAD, RESERVED

LAST_RESORT = -1e4
"""The logit of an early end. A search that is at its limit can still take it."""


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
        """Without label smoothing, which would fall on outputs that are ruled out."""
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
    """After each step: the cities that may come next, and whether the tour is closed."""
    steps = torch.arange(state.taken.size(1), device=state.taken.device)
    cities = RESERVED + torch.arange(state.source.size(1), device=steps.device)
    visits = (state.taken[..., None] == cities).cumsum(1)
    left = (state.source >= RESERVED).sum(1)[:, None, None] - steps[:, None]
    first = visits[:, 1:2] > 0 if len(steps) > 1 else visits > 0
    return (visits == 0) & (left > 0) | first & (left == 0), left < 0
