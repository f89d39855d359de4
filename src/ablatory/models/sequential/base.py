"""What sequential decoders share: training and searching are the same `advance`."""

from abc import abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any, Generic, Self, TypeVar

import torch.nn.functional as F
from torch import Tensor

from ablatory.models.protocols import Batch, Decoder, Loss, Memory, State
from ablatory.models.token_loss import token_loss
from ablatory.nn.embedding import TokenEmbedding
from ablatory.text.symbols import BOS

S = TypeVar("S", bound=State)


@dataclass
class Rows:
    """The base of a state whose tensors, in any container, have a row for each hypothesis."""

    def select(self, rows: Tensor) -> Self:
        return replace(self, **{x.name: _select(getattr(self, x.name), rows) for x in fields(self)})


def _select(value: Any, rows: Tensor) -> Any:
    if isinstance(value, Tensor):
        return value.index_select(0, rows)
    if hasattr(value, "select"):
        return value.select(rows)
    if isinstance(value, dict):
        return {key: _select(each, rows) for key, each in value.items()}
    if isinstance(value, list | tuple):
        make = getattr(value, "_make", type(value))  # a named tuple takes no iterable
        return make(_select(each, rows) for each in value)
    return value


def shifted(target: Tensor) -> Tensor:
    """Shift the target right, so that each position holds the token before it."""
    return F.pad(target[:, :-1], (1, 0), value=BOS)


class SequentialDecoder(Decoder, Generic[S]):
    words: TokenEmbedding

    @abstractmethod
    def start(self, memory: Memory) -> S: ...

    @abstractmethod
    def advance(self, tokens: Tensor, state: S) -> Tensor:
        """Take (rows, length) more tokens into `state`; return the states that predict the next.

        It is given either one token, or a whole target from the start.
        """

    def forward(self, memory: Memory, target: Tensor) -> Tensor:
        """The (batch, length, width) states that predict each target token from those before."""
        return self.advance(shifted(target), self.start(memory))

    def loss(self, memory: Memory, batch: Batch, smoothing: float) -> Loss:
        return {"loss": token_loss(self.words, self(memory, batch.target), batch, smoothing)}

    def log_probs(self, memory: Memory, target: Tensor) -> Tensor:
        return self.words.logits(self(memory, target)).float().log_softmax(-1)

    @property
    def has_own_loss(self) -> bool:
        return type(self).loss is not SequentialDecoder.loss

    @property
    def predicts_by_words(self) -> bool:
        """Whether `log_probs` is the plain output layer's, so that a fused loss may stand in."""
        own = (getattr(x, "__func__", None) for x in (self.log_probs, self.words.logits))
        return tuple(own) == (SequentialDecoder.log_probs, TokenEmbedding.logits)

    def step(self, tokens: Tensor, state: S) -> Tensor:
        return self.words.logits(self.advance(tokens[:, None], state)[:, 0])
