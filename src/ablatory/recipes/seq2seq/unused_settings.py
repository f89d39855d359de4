"""Settings that a run has, but that act on nothing in it."""

from ablatory.config.components import Component
from ablatory.hyperparameters import ROLES, Architecture, Optim, Pretrained
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.text.hub import HubModel
from ablatory.text.settings import BackTranslation


def unused_settings(config: RunConfig) -> dict[str, str]:
    """Return the reason for each such key. A user's component, or a teacher, may read others."""
    unused = _of_pretrained(config) if config.pretrained else _of_parts(config.own_model)
    if (data := config.data).name == "demo" and not (data.train or data.valid or data.test):
        unused |= dict.fromkeys(("data.source", "data.target"), "data=demo has no languages")
    if config.optim.schedule != "wsd":
        unused["optim.cooldown"] = "optim.schedule is not wsd"
    if not config.data.backtranslation.text:
        keys = [f"data.backtranslation.{x}" for x in BackTranslation.model_fields if x != "text"]
        unused |= dict.fromkeys(keys, "data.backtranslation.text is not set")
    own = ("search.", "decoder.") if config.teacher.kind == "at" else ""
    return {key: why for key, why in unused.items() if key.startswith(own)}


def _of_pretrained(config: RunConfig) -> dict[str, str]:
    assert config.pretrained
    if config.is_untrained:
        keys = [f"model.{x}" for x in Pretrained.model_fields.keys() - HubModel.model_fields.keys()]
        keys += [f"optim.{x}" for x in Optim.model_fields]
        return dict.fromkeys(keys, "trainer.max_steps is 0")
    of_lora = [] if config.pretrained.lora_rank else ["model.lora_alpha", "model.lora_targets"]
    return dict.fromkeys(of_lora, "model.lora_rank is 0")


def _of_parts(config: Architecture) -> dict[str, str]:
    if any(isinstance(part, Component) and part.is_own for _, part in config):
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
            [f"attention.{x}" for x in ("heads", "kv_heads", "value_width", "qk_norm")],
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
            ["model.ffn", "model.activation", "feed_forward", "feed_forward.activation"],
        ),
        (
            feeds_forward and "activation" in config.feed_forward.arguments(),
            "a gated sublayer has feed_forward.activation",
            ["model.activation"],
        ),
        (config.model.norm == "none", "model.norm is none", ["norm"]),
        (
            config.is_decoder_only,
            "this model has no encoder",
            ["model.encoder_layers", "attention.cross_heads"],
        ),
        (not config.is_decoder_only, "this model has an encoder", ["decoder.prefix"]),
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
        (
            decoder.get("glancing") is False,
            "decoder.glancing is false",
            ["decoder.glancing_ratio", "decoder.glancing_pins"],
        ),
        (
            "glimpse" in decoder or not {"blanks", "graph"}.isdisjoint(config.decoder.provides),
            "this decoder has no label smoothing",
            ["optim.label_smoothing"],
        ),
    ]
    return {key: why for holds, why, keys in rules if holds for key in keys}


def abilities(config: Architecture, group: str) -> set[str]:
    """Return what a component provides, and any self-attention that a setting adds."""
    component: Component = getattr(config, group)
    arguments = component.arguments(group)
    attends = arguments.get("self_attention") is True or arguments.get("body") == "transformer"
    return {*component.provides, *["self_attention"] * attends}


def self_attending(config: Architecture) -> list[str]:
    """Say which of the encoder and the decoder have self-attention."""
    return [x for x in ("encoder", "decoder") if "self_attention" in abilities(config, x)]


def has_place_for_feed_forward(config: Architecture) -> bool:
    return bool(self_attending(config)) or "pooling" in config.encoder.arguments()
