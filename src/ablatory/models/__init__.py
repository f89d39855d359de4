"""Encoders and decoders. Each decoder brings its own loss."""

from ablatory.models.autoregressive import AutoregressiveDecoder
from ablatory.models.encoder import TransformerEncoder
from ablatory.models.parallel.cmlm import MaskedDecoder
from ablatory.models.parallel.ctc import CtcDecoder
from ablatory.models.parallel.end import EndDecoder
from ablatory.models.parallel.fertility import FertilityDecoder
from ablatory.models.parallel.length import LengthDecoder
from ablatory.models.protocols import (
    Averaging,
    Batch,
    Decoder,
    Draft,
    Loss,
    Memory,
    Parallel,
    Parts,
    Proposing,
    Refining,
    Rescoring,
    State,
    Stepwise,
)
from ablatory.models.seq2seq import Seq2Seq, build_model

__all__ = [
    "AutoregressiveDecoder",
    "Averaging",
    "Batch",
    "CtcDecoder",
    "Decoder",
    "Draft",
    "EndDecoder",
    "FertilityDecoder",
    "LengthDecoder",
    "Loss",
    "MaskedDecoder",
    "Memory",
    "Parallel",
    "Parts",
    "Proposing",
    "Refining",
    "Rescoring",
    "Seq2Seq",
    "State",
    "Stepwise",
    "TransformerEncoder",
    "build_model",
]
