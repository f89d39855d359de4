"""Settings that a run has, but that act on nothing in it."""

from collections.abc import Iterable, Sequence

from ablatory.config.checks import has_place_for_feed_forward, self_attending
from ablatory.config.components import ROLES
from ablatory.config.schema import RunConfig
from ablatory.errors import InputError


def idle_settings(config: RunConfig) -> dict[str, str]:
    """The reason for each such key. A user's part of the model, or a teacher, may read any."""
    of_model = config.positions, config.attention, config.encoder, config.decoder
    if config.teacher.kind == "at" or any(each.is_own for each in of_model):
        return {}
    encoder, decoder = config.encoder.arguments(), config.decoder.arguments()
    attention = config.attention
    summary_only = attention.target == "ablatory.nn.SummaryOnly" or decoder.get("glimpse") is False
    recurrent = decoder.get("cell", decoder.get("body")) in ("rnn", "lstm", "gru")
    feeds_forward = config.model.feed_forward and has_place_for_feed_forward(config)
    rules = [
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
    return {key: reason for holds, reason, keys in rules if holds for key in keys}


def refuse_idle_factors(varied: Iterable[str], configs: Sequence[RunConfig]) -> None:
    """To vary what acts in none of the runs would find, wrongly, that it does not matter."""
    idle = list(map(idle_settings, configs))
    for key in varied:
        if all(key in each for each in idle):
            raise InputError(f"varying {key} would change nothing, since {idle[0][key]}")
