from collections.abc import Callable
from typing import TypeVar, cast

import torch
from torch import nn

from ablatory.config.settings import validate
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.hyperparameters import Architecture, TrainingConfig
from ablatory.models.parts import Parts
from ablatory.models.protocols import Batch, Decoder, Graphing, Loss, Parallel, Stepwise
from ablatory.models.sequential.decoder_only import DecoderOnly
from ablatory.nn import Shape
from ablatory.nn.embedding import Points, TokenEmbedding

D = TypeVar("D")
PROTOCOLS: dict[str, Callable[..., object]] = {
    "stepwise": Stepwise,
    "parallel": Parallel,
    "graph": Graphing,
}


class Seq2Seq(nn.Module):
    """Any encoder with any decoder."""

    def __init__(self, encoder: nn.Module, decoder: Decoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder

    def forward(self, batch: Batch, smoothing: float = 0.0) -> Loss:
        return self.decoder.loss(self.encoder(batch.source), batch, smoothing)

    def decoder_as(self, protocol: Callable[..., D]) -> D:
        if not isinstance(self.decoder, cast(type, protocol)):
            wanted = (name for name in dir(protocol) if not name.startswith("_"))
            lacking = ", ".join(f"`{name}`" for name in wanted if not hasattr(self.decoder, name))
            raise InputError(
                f"{type(self.decoder).__name__} is no {protocol.__name__} decoder: it lacks "
                f"{lacking}; add that, or correct its `provides`"
            )
        return cast(D, self.decoder)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


def build_model(config: TrainingConfig, vocabulary: int) -> Seq2Seq:
    """Build a run's model from the settings that it stores, so that it loads as it trained."""
    model = build_stored(config.architecture(), vocabulary)
    for promise in PROTOCOLS.keys() & config.decoder.provides:
        model.decoder_as(PROTOCOLS[promise])  # a false one would show only after training
    return model


def build_stored(settings: Json, vocabulary: int) -> Seq2Seq:
    """Build the model that a training step's settings describe."""
    groups = {key: settings[key] for key in Architecture.model_fields.keys() & settings}
    architecture = validate(Architecture, groups)
    model, attention, decoder = architecture.model, architecture.attention, architecture.decoder

    def shape(role: str) -> Shape:
        heads = attention.heads_in(role)
        kv_heads, switches = attention.kv_heads or heads, model.model_dump()
        return Shape(
            vocabulary=vocabulary,
            heads=heads,
            kv_heads=kv_heads,
            own_key_width=attention.key_width,
            own_value_width=attention.value_width,
            qk_norm=attention.qk_norm,
            norm_class=architecture.norm,
            feed_forward_class=architecture.feed_forward,
            slot_sinusoids=role == "decoder" and architecture.decoder.slot_sinusoids,
            **switches,
        )

    def parts(role: str, words: TokenEmbedding) -> Parts:
        builders = architecture.positions.build, attention.build
        return Parts(shape(role), words, source, *builders, shape("cross"))

    source = target = TokenEmbedding(shape("decoder"), tied=model.tied_embeddings != "none")
    if model.source == "points":
        source = cast(TokenEmbedding, Points(shape("encoder")))  # a source's words only ever embed
    elif model.tied_embeddings != "all":
        source = TokenEmbedding(shape("encoder"))
    encoder = architecture.encoder.build(parts("encoder", source))
    if architecture.is_decoder_only and not decoder.is_own:
        built = Seq2Seq(encoder, DecoderOnly(parts("decoder", target), decoder.prefix))
    else:
        built = Seq2Seq(encoder, decoder.build(parts("decoder", target)))
    if not model.bias:
        _remove_biases(built)
    return built


def _remove_biases(model: nn.Module) -> None:
    """Remove them from the built model: a user's layers obey too, and first weights stay."""
    for module in model.modules():
        if isinstance(module, nn.Linear | nn.LayerNorm):
            module.register_parameter("bias", None)
