"""Encoders and decoders. Each decoder brings its own loss."""

from ablatory.models.encoders import (
    BagEncoder,
    ConvolutionalEncoder,
    RecurrentEncoder,
    TransformerEncoder,
)
from ablatory.models.parallel.base import ParallelDecoder, SinglePass
from ablatory.models.parallel.ctc import CtcDecoder
from ablatory.models.parallel.dag import DagDecoder
from ablatory.models.parallel.end import EndDecoder
from ablatory.models.parallel.fertility import FertilityDecoder
from ablatory.models.parallel.length import DiffusionDecoder, LengthDecoder, MaskedDecoder
from ablatory.models.parallel.stack import Slots, Stack
from ablatory.models.parts import EmbeddingStack, Parts
from ablatory.models.protocols import (
    Averaging,
    Batch,
    Decoder,
    Draft,
    Graph,
    Graphing,
    Loss,
    Memory,
    Parallel,
    Proposing,
    Refining,
    Rescoring,
    State,
    Stepwise,
)
from ablatory.models.seq2seq import Seq2Seq, build_model
from ablatory.models.sequential.base import Rows, SequentialDecoder
from ablatory.models.sequential.convolutional import ConvolutionalDecoder
from ablatory.models.sequential.decoder_only import NoEncoder
from ablatory.models.sequential.pointers import PointerDecoder, PointerGenerator
from ablatory.models.sequential.recurrent import RecurrentDecoder
from ablatory.models.sequential.transformer import AutoregressiveDecoder
from ablatory.models.token_loss import token_loss
from ablatory.text.symbols import BOS, EOS, PAD, UNK

__all__ = [
    "BOS",
    "EOS",
    "PAD",
    "UNK",
    "AutoregressiveDecoder",
    "Averaging",
    "BagEncoder",
    "Batch",
    "ConvolutionalDecoder",
    "ConvolutionalEncoder",
    "CtcDecoder",
    "DagDecoder",
    "Decoder",
    "DiffusionDecoder",
    "Draft",
    "EmbeddingStack",
    "EndDecoder",
    "FertilityDecoder",
    "Graph",
    "Graphing",
    "LengthDecoder",
    "Loss",
    "MaskedDecoder",
    "Memory",
    "NoEncoder",
    "Parallel",
    "ParallelDecoder",
    "Parts",
    "PointerDecoder",
    "PointerGenerator",
    "Proposing",
    "RecurrentDecoder",
    "RecurrentEncoder",
    "Refining",
    "Rescoring",
    "Rows",
    "Seq2Seq",
    "SequentialDecoder",
    "SinglePass",
    "Slots",
    "Stack",
    "State",
    "Stepwise",
    "TransformerEncoder",
    "build_model",
    "token_loss",
]
