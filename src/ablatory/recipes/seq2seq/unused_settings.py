"""Settings that a run has, but that act on nothing in it."""

from ablatory.config.components import Component
from ablatory.hyperparameters import ROLES
from ablatory.recipes.seq2seq.config import RunConfig


def unused_settings(config: RunConfig) -> dict[str, str]:
    """Return the reason for each such key. A user's component, or a teacher, may read others."""
    of_model = config.positions, config.attention, config.encoder, config.decoder
    if any(each.is_own for each in of_model):
        return {}
    encoder, decoder = config.encoder.arguments(), config.decoder.arguments()
    attention = config.attention
    summary_only = attention.target == "ablatory.nn.SummaryOnly" or decoder.get("glimpse") is False
    recurrent = decoder.get("cell", decoder.get("body")) in ("rnn", "lstm", "gru")
    feeds_forward = config.model.feed_forward and has_place_for_feed_forward(config)
    rules = [
        *(
            (
                role not in self_attending(config),
                f"this {role} has no self-attention",
                [f"attention.{role}_heads"],
            )
            for role in ("encoder", "decoder")
        ),
        (
            not has_place_for_feed_forward(config),
            "this model has no feed-forward sublayer",
            ["model.feed_forward"],
        ),
        (
            "blanks" not in config.decoder.provides,
            "this decoder writes no blanks",
            ["search.blank_penalty"],
        ),
        (
            summary_only and recurrent and not self_attending(config),
            "this model has no attention heads",
            ["attention.heads", "attention.kv_heads"],
        ),
        (
            summary_only and (recurrent or not attention.kv_heads),
            "this decoder sees only the source's summary",
            ["attention.cross_heads", "decoder.context"],
        ),
        (
            all(getattr(attention, f"{role}_heads") for role in ROLES),
            "each kind of attention has its own count",
            ["attention.heads"],
        ),
        (
            not feeds_forward,
            "this model has no feed-forward sublayer",
            ["model.ffn", "model.activation"],
        ),
        (
            "pooling" in encoder and not feeds_forward,
            "this encoder's layers are feed-forward sublayers",
            ["model.encoder_layers"],
        ),
        (encoder.get("pooling") == "mean", "encoder.pooling is mean", ["encoder.max_length"]),
        (
            decoder.get("coverage") is False,
            "decoder.coverage is false",
            ["decoder.coverage_weight", "decoder.coverage_from"],
        ),
        (decoder.get("glancing") is False, "decoder.glancing is false", ["decoder.glancing_ratio"]),
        (
            "glimpse" in decoder or "blanks" in config.decoder.provides,
            "this decoder has no label smoothing",
            ["optim.label_smoothing"],
        ),
    ]
    own = ("search.", "decoder.") if config.teacher.kind == "at" else ""
    return {key: why for holds, why, keys in rules if holds for key in keys if key.startswith(own)}


def abilities(config: RunConfig, group: str) -> set[str]:
    """Return what a component provides, and any self-attention that a setting adds."""
    component: Component = getattr(config, group)
    arguments = component.arguments(group)
    attends = arguments.get("self_attention") is True or arguments.get("body") == "transformer"
    return {*component.provides, *["self_attention"] * attends}


def self_attending(config: RunConfig) -> list[str]:
    """Say which of the encoder and the decoder have self-attention."""
    return [x for x in ("encoder", "decoder") if "self_attention" in abilities(config, x)]


def has_place_for_feed_forward(config: RunConfig) -> bool:
    return bool(self_attending(config)) or "pooling" in config.encoder.arguments()
