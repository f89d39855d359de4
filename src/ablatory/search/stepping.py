"""What the searches over stepwise decoders share."""

from typing import Any

import torch
from torch import Tensor

from ablatory.models import Seq2Seq, State, Stepwise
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
