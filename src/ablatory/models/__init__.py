"""Encoders and decoders. Each decoder brings its own loss."""

from ablatory.models.autoregressive import AutoregressiveDecoder
from ablatory.models.encoder import TransformerEncoder
from ablatory.models.protocols import Batch, Decoder, Loss, Memory, Parts, State, Stepwise
from ablatory.models.seq2seq import Seq2Seq, build_model

__all__ = [
    "AutoregressiveDecoder",
    "Batch",
    "Decoder",
    "Loss",
    "Memory",
    "Parts",
    "Seq2Seq",
    "State",
    "Stepwise",
    "TransformerEncoder",
    "build_model",
]
