"""The keys that say which model is built and how it is trained. It imports no torch."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ablatory.config.components import Component
from ablatory.config.settings import (
    Count,
    Epochs,
    Natural,
    NonNegative,
    Positive,
    Seed,
    Settings,
    Share,
    validate,
)
from ablatory.files import Json
from ablatory.text.hub import HubModel
from ablatory.text.settings import Listed, TextConfig

PRECISIONS = {"32": "32-true", "bf16": "bf16-mixed", "16": "16-mixed"}

Unlimited = BeforeValidator(lambda value: None if value == -1 else value)

Precision = Annotated[
    Literal["auto", "32-true", "bf16-mixed", "16-mixed"],
    BeforeValidator(lambda value: PRECISIONS.get(str(value), value)),
]

ROLES = ("encoder", "decoder", "cross")
"""The kinds of attention."""

LAYER_NORM = Component(_target_="ablatory.nn.LayerNorm")
PLAIN_FEED_FORWARD = Component(_target_="ablatory.nn.FeedForward")
ADAM = "ablatory.training.optimizers.AdamW"


class FineTuning(Settings):
    weight: Annotated[float, Field(ge=0, le=1)]
    lr: Positive
    epochs: Count


class Attention(Component):
    heads: Count
    kv_heads: Count | None
    encoder_heads: Count | None = None
    decoder_heads: Count | None = None
    cross_heads: Count | None = None
    key_width: Count | None = None
    value_width: Count | None = None
    qk_norm: bool = False

    def heads_in(self, role: str) -> int:
        return int(getattr(self, f"{role}_heads") or self.heads)

    def identity(self) -> Json:
        roles = {f"{x}_heads": self.heads_in(x) for x in ROLES if self.heads_in(x) != self.heads}
        # With other counts about, null and the number of `heads` are different models.
        counts = {"heads": self.heads, "kv_heads": self.kv_heads or (None if roles else self.heads)}
        later = {"key_width", "value_width", "qk_norm"}
        chosen = self.model_dump(include=later, exclude_defaults=True)
        return super().identity() | counts | roles | chosen


class Decoder(Component):
    validate_with: Component
    """The cheapest search that this decoder can do."""
    usual_blank_penalty: float = 0.0
    finetune: bool = False
    finetuning: FineTuning | None = None
    prefix: bool = False
    """Whether a model without an encoder reads its source in both directions."""
    slot_sinusoids: bool = Field(False, exclude=True)
    """Whether its inputs get sinusoids; `TrainingConfig.architecture` works that out."""

    def identity(self) -> Json:
        prefix = self.model_dump(include={"prefix"}, exclude_defaults=True)
        return {**super().identity(), "validate_with": self.validate_with.identity(), **prefix}


class Model(Settings):
    width: Count
    ffn: Count
    encoder_layers: Count
    decoder_layers: Count
    dropout: Share
    norm: Literal["pre", "post", "none"]
    residual: bool = True
    feed_forward: bool = True
    activation: Literal["relu", "gelu", "silu", "tanh"] = "relu"
    tied_embeddings: Annotated[
        Literal["all", "decoder", "none"],
        BeforeValidator(
            lambda value: ("all" if value else "none") if isinstance(value, bool) else value
        ),
    ] = "all"
    shared_layers: bool = False
    bias: bool = True
    layers: None = None
    """Composing has put its value in the place of both stacks' counts."""
    source: Literal["words", "points"] = "words"


class Pretrained(HubModel):
    """A pretrained model and how it is fine-tuned. Keys at their defaults stay out of ids."""

    lora_rank: Natural = 0
    lora_alpha: Positive = 8.0
    lora_targets: Annotated[list[str], Listed] | None = None
    freeze: Annotated[list[str], Listed] = []
    dropout: Share | None = None

    def untouched(self) -> "Pretrained":
        return Pretrained(**self.model_dump(include=set(HubModel.model_fields)))


def is_pretrained(model: Any) -> bool:
    """Say whether a config's `model` group names a pretrained model."""
    return isinstance(model, dict) and "name" in model


def _either_model(value: Any) -> Any:
    """Check it as the one that it is meant to be, so that a message can name the key."""
    if not isinstance(value, dict):
        return value
    return validate(Pretrained if is_pretrained(value) else Model, value, "model")


class Architecture(Settings):
    """The parts of a model that is built here."""

    model: Model
    attention: Attention
    positions: Component
    encoder: Component
    decoder: Decoder
    norm: Component = LAYER_NORM
    feed_forward: Component = PLAIN_FEED_FORWARD

    @property
    def is_decoder_only(self) -> bool:
        return self.encoder.target == "ablatory.models.NoEncoder"


def _named_or_own(value: Any) -> Any:
    return validate(Component, value, "optim.schedule") if isinstance(value, dict) else value


class Optim(Component):
    """The keys that every optimiser has. The others are its constructor's arguments."""

    target: str = Field(ADAM, alias="_target_")
    lr: Positive
    warmup: NonNegative
    schedule: Annotated[
        Literal["linear", "cosine", "inverse_sqrt", "constant", "wsd"] | Component,
        BeforeValidator(_named_or_own),
    ]
    cooldown: Annotated[float, Field(gt=0, le=1)] = 0.2
    weight_decay: NonNegative
    label_smoothing: Share
    batch_tokens: Count
    rdrop: NonNegative = 0.0
    bpe_dropout: Share = 0.0

    def identity(self) -> Json:
        values = self.model_dump(mode="json", exclude_defaults=True, exclude={"needs", "provides"})
        return values | self.arguments(for_id=True)


PLACEMENT = ("accelerator", "devices", "num_nodes")
"""The trainer's keys that say where a run trains, which is no part of its id."""


class Trainer(Settings):
    accelerator: Literal["auto", "cpu", "gpu"]
    devices: Count
    num_nodes: Count
    precision: Precision
    max_epochs: Annotated[Epochs | None, Unlimited]
    max_steps: Annotated[Natural | None, Unlimited]
    accumulate_grad_batches: Count
    gradient_clip_val: NonNegative | None
    validate_every: Count | None
    monitor: str
    patience: Count | None
    keep: Literal["best", "last"]
    average: Count
    init_from: str | None
    checkpoint_seconds: Positive
    bleu_curve: bool = True
    cuda_graphs: bool = False
    ema: Share = 0.0
    usual_epochs: Epochs = 6

    @property
    def ranks(self) -> int:
        return self.devices * self.num_nodes

    def identity(self) -> Json:
        # The run to start from counts by its weights, not by how it was named.
        outside = {
            *PLACEMENT,
            "checkpoint_seconds",
            "init_from",
            "bleu_curve",
            "cuda_graphs",
            "usual_epochs",
        }
        return {key: value for key, value in super().identity().items() if key not in outside}


class TrainingConfig(TextConfig):
    model: Annotated[Model | Pretrained, BeforeValidator(_either_model)]
    attention: Attention | None = None
    positions: Component | None = None
    encoder: Component | None = None
    norm: Component = LAYER_NORM
    feed_forward: Component = PLAIN_FEED_FORWARD
    """A pretrained model has none of these five groups."""
    decoder: Decoder
    seed: Seed
    optim: Optim
    trainer: Trainer
    callbacks: dict[str, Component] = {}

    @property
    def pretrained(self) -> Pretrained | None:
        return self.model if isinstance(self.model, Pretrained) else None

    @property
    def own_model(self) -> Architecture:
        """The parts of a model that is not pretrained, with what each needs and provides."""
        return validate(Architecture, self._parts())

    def architecture(self) -> Json:
        """Return all that decides the model. A stored run is built again from this alone."""
        parts = {group: part.identity() for group, part in self._parts().items()}
        offered = self.positions.provides if self.positions else ()
        if "absolute_positions" in self.decoder.needs and "slot_sinusoids" in offered:
            parts["decoder"]["slot_sinusoids"] = True
        return parts

    def _parts(self) -> dict[str, Settings]:
        """Leave out a later group at its default, which a run of the first release had too."""
        parts = ((x, getattr(self, x), at.default) for x, at in Architecture.model_fields.items())
        return {group: part for group, part, usual in parts if part and part != usual}
