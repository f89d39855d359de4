"""What passes between encoders, decoders, searches and the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self, TypeVar, runtime_checkable

from torch import Tensor, nn

from ablatory.nn import Positions, Score, Shape
from ablatory.nn.embedding import Words


@dataclass(frozen=True)
class Parts:
    """What an encoder or decoder is built from. The factories give a new module at each call."""

    shape: Shape
    words: Words
    positions: Callable[[], Positions]
    score: Callable[[], Score]


class Batch(NamedTuple):
    """Sentences end with the end token, and are padded on the right."""

    source: Tensor  # (batch, source_length)
    target: Tensor  # (batch, target_length)
    real: Tensor  # (tokens,) where the flattened target is not padding


class Memory(NamedTuple):
    """An encoder's output."""

    states: Tensor  # (batch, source_length, width)
    padding: Tensor  # (batch, source_length), true at padding
    tokens: Tensor  # (batch, source_length)


Loss = dict[str, Tensor]
"""Scalars by name. `loss`, a mean over real target tokens, is minimised; all are logged."""


class Decoder(nn.Module, ABC):
    @abstractmethod
    def loss(self, memory: Memory, batch: Batch, smoothing: float) -> Loss: ...


class State(Protocol):
    """All that a stepwise decoder remembers, one row for each hypothesis."""

    def select(self, rows: Tensor) -> Self:
        """The state of those rows, in that order; rows may repeat."""


S = TypeVar("S", bound=State)


@runtime_checkable
class Stepwise(Protocol[S]):
    """A decoder that writes one token at a time."""

    def start(self, memory: Memory) -> S: ...

    def step(self, tokens: Tensor, state: S) -> Tensor:
        """Advance `state` by the (rows,) latest tokens; return (rows, vocabulary) logits."""
