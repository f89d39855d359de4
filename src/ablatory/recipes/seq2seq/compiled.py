"""Which models CTranslate2 can express."""

from collections.abc import Iterator

from ablatory.errors import InputError, require
from ablatory.recipes.seq2seq.config import RunConfig

CLASSES = {
    "encoder": ["models.TransformerEncoder"],
    "decoder": ["models.AutoregressiveDecoder"],
    "attention": ["nn.ScaledDot", "nn.Dot"],
    "positions": ["nn.Positions", "nn.Sinusoidal", "nn.Learned", "nn.Rotary", "nn.T5"],
    "norm": ["nn.LayerNorm", "nn.RMSNorm"],
    "feed_forward": ["nn.FeedForward", "nn.GatedFeedForward"],
}


def check_compilable(config: RunConfig, use: str) -> None:
    """Refuse a model by the setting that stands in the way. `use` is what has asked for it."""
    for obstacle in _obstacles(config):
        raise InputError(f"{use}: CTranslate2 has no form of {obstacle}")
    require("ctranslate2", use, extra="ctranslate2")


def _obstacles(config: RunConfig) -> Iterator[str]:
    if config.pretrained:
        yield "model=pretrained here; its own converter takes the original model"
    parts = config.own_model
    model, attention = parts.model, parts.attention
    for group, known in CLASSES.items():
        if (target := getattr(parts, group).target).removeprefix("ablatory.") not in known:
            yield f"this {group}, {target}"
    switches = {
        "model.norm=none": model.norm == "none",
        "model.residual=false": not model.residual,
        "model.feed_forward=false": not model.feed_forward,
        "attention.qk_norm, in attention to the source": attention.qk_norm,
        "an odd number of positions.buckets": getattr(parts.positions, "buckets", 0) % 2 == 1,
        "a set of points": model.source == "points",
        "attention.cross_heads": attention.heads_in("cross") != attention.heads_in("decoder"),
    }
    for role in ("encoder", "decoder"):
        usual = model.width // attention.heads_in(role)
        if (attention.key_width or usual) != (attention.value_width or usual):
            yield "an attention.key_width other than attention.value_width"
    yield from filter(switches.get, switches)
