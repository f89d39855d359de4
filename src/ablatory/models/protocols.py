"""What passes between encoders, decoders, searches and the training loop."""

from abc import ABC, abstractmethod
from collections import defaultdict
from typing import Any, NamedTuple, Protocol, Self, TypeVar, runtime_checkable

import torch
from torch import Tensor, nn

from ablatory.nn.attention import Attention
from ablatory.text.symbols import PAD


class Batch(NamedTuple):
    """Sentences end with the end token, and are padded on the right."""

    source: Tensor  # (batch, source_length)
    target: Tensor  # (batch, target_length)
    real: Tensor  # (tokens,) where the flattened target is not padding
    fertilities: Tensor | None = None  # (batch, source_length), if the decoder needs alignments
    progress: float = 1.0  # the share of training that is done
    teacher: Tensor | None = None  # (tokens, vocabulary) probabilities to imitate
    teacher_weight: float = 0.0

    @property
    def lengths(self) -> Tensor:
        return (self.target != PAD).sum(1)

    def to(self, device: torch.device, **_: bool) -> "Batch":
        moved: list[Any] = [_send(x, device) if isinstance(x, Tensor) else x for x in self]
        return Batch(*moved)


def _send(tensor: Tensor, device: torch.device) -> Tensor:
    """From pinned memory, a copy to a GPU joins its queue and the host goes on."""
    if tensor.is_cpu and torch.device(device).type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


class Memory(NamedTuple):
    """An encoder's output."""

    states: Tensor  # (batch, source_length, width)
    padding: Tensor  # (batch, source_length), true at padding
    tokens: Tensor  # (batch, source_length)
    summary: Tensor | None = None  # (batch, width), if the encoder has a better one than the mean

    @property
    def lengths(self) -> Tensor:
        return (~self.padding).sum(1)

    @property
    def steps(self) -> Tensor:
        return torch.arange(self.states.size(1), device=self.states.device)

    def summarised(self) -> Tensor:
        if self.summary is not None:
            return self.summary
        return self.states.masked_fill(self.padding[..., None], 0).sum(1) / self.lengths[:, None]

    def seen_by(self, attention: Attention) -> "Memory":
        """Return the memory, or its summary alone if the attention cannot read the source."""
        if attention.score.reads_source:
            return self
        return Memory(self.summarised()[:, None], self.padding[:, :1], self.tokens[:, :1])

    def repeat(self, times: int) -> "Memory":
        """Repeat each row that many times in turn, once for each of its candidates."""
        return Memory(*(each.repeat_interleave(times, 0) for each in self if each is not None))


Loss = dict[str, Tensor]
"""Scalars by name. `loss`, a mean over real target tokens, is minimised; all are logged."""


class Decoder(nn.Module, ABC):
    def __init__(self) -> None:
        super().__init__()
        self.tally: defaultdict[str, Tensor | int] = defaultdict(int)
        """Counts of what happens in decoding, which the report gives."""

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


@runtime_checkable
class Rescoring(Protocol):
    """A decoder that can teach: it scores a whole target in one pass."""

    def log_probs(self, memory: Memory, target: Tensor) -> Tensor:
        """(batch, length, vocabulary), for each position given the target's tokens before it."""


class Draft(NamedTuple):
    logits: Tensor  # (rows, slots, vocabulary)
    padding: Tensor  # (rows, slots)


@runtime_checkable
class Parallel(Protocol):
    """A decoder that lays out slots by a plan, such as lengths, and fills them all at once."""

    def plan(self, memory: Memory, limit: int) -> Tensor:
        """The likeliest plan for each row. A predicted one has at most `limit` slots."""

    def fill(self, memory: Memory, plan: Tensor) -> Draft: ...

    def read(self, labels: list[int]) -> list[int]:
        """The output, without an end token, that one row's slots stand for."""


@runtime_checkable
class Proposing(Parallel, Protocol):
    def plans(self, memory: Memory, limit: int, count: int) -> Tensor:
        """`count` plans for each row in turn, the likeliest first."""


@runtime_checkable
class Averaging(Parallel, Protocol):
    def mean_plan(self, memory: Memory, limit: int) -> Tensor: ...


@runtime_checkable
class Refining(Proposing, Protocol):
    def refill(self, memory: Memory, plan: Tensor, tokens: Tensor, masked: Tensor) -> Draft:
        """Predict the `masked` slots again, given the `tokens` in the others."""


class Graph(NamedTuple):
    """Each vertex has its likeliest token. The first stands for the start, the last for the end."""

    scores: Tensor  # (rows, vertices) log-probabilities of those tokens
    tokens: Tensor  # (rows, vertices)
    links: Tensor  # (rows, vertices, vertices) log-probabilities of going from one to another
    sizes: Tensor  # (rows,)


@runtime_checkable
class Graphing(Protocol):
    """A decoder whose outputs are paths through a graph that it lays out in one pass."""

    def graph(self, memory: Memory) -> Graph: ...

    def read(self, labels: list[int]) -> list[int]: ...
