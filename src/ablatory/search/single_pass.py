"""Searches that fill a parallel decoder's slots once."""

from dataclasses import dataclass
from itertools import groupby

from torch import Tensor

from ablatory.models import Averaging, Draft, Parallel, Seq2Seq
from ablatory.nn.ranking import likeliest
from ablatory.text.symbols import BLANK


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
