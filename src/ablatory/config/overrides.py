"""Hydra's override grammar, read by Hydra's parser, as plain values."""

import json
import re
import sys
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

from hydra.core.override_parser import types
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from ablatory.config.ceilings import RUNS
from ablatory.errors import InputError

PREFIXES = {
    types.OverrideType.CHANGE: "",
    types.OverrideType.ADD: "+",
    types.OverrideType.FORCE_ADD: "++",
    types.OverrideType.DEL: "~",
}


@dataclass(frozen=True)
class Override:
    key: str
    value: Any
    prefix: str = ""

    @classmethod
    def of(cls, key: str, value: Any) -> "Override":
        """Make an override of a mapping's item, whose key may start with + or ~."""
        bare = key.lstrip("+~")
        return cls(bare, value, prefix=key.removesuffix(bare))

    @property
    def group(self) -> str:
        return self.key.split(".")[0]

    def __str__(self) -> str:
        """Text that parses back to this override."""
        if self.prefix == "~" and self.value is None:
            return f"~{self.key}"
        return f"{self.prefix}{self.key}={spell(self.value)}"


def parse_choices(text: str) -> list[Override]:
    """One override for each value that `text` lists, as `a=1,2` or `a=range(1,3)` do."""
    parsed = _parse(text) or (_parse(_with_quotes(text)) if "=" in text else None)
    if parsed is None:
        raise InputError(f"'{text}' is not an override; write KEY=VALUE, such as model.width=64")
    if parsed.package or parsed.is_hydra_override():
        raise InputError(f"'{text}': Hydra's own settings and @package overrides do not apply here")
    if not parsed.is_sweep_override():
        values = [parsed.value()]
    elif parsed.is_discrete_sweep() and parsed.value_type != types.ValueType.GLOB_CHOICE_SWEEP:
        if isinstance(spanned := parsed._value, types.RangeSweep) and spanned.step:
            count = ((spanned.stop or 0) - (spanned.start or 0)) / spanned.step
            RUNS.check(int(min(count, sys.maxsize)), f"'{text}' is")
        try:
            values = [_plain(value) for value in parsed.sweep_iterator()]
        except (ValueError, HydraException) as error:
            raise InputError(f"'{text}' lists no values: {error}") from None
    else:
        values = []
    if not values:
        raise InputError(f"'{text}' lists no values; write them out, such as KEY=1,2,3")
    return [Override(parsed.key_or_group, value, PREFIXES[parsed.type]) for value in values]


def parse_override(text: str) -> Override:
    first, *others = parse_choices(text)
    if others:
        raise InputError(
            f"'{text}' lists several values: use `ablatory study` to compare them, "
            "or [brackets] for one value that is a list"
        )
    return first


def parse_value(text: str) -> Any:
    """What `text` would mean after the = of an override; a comma list or the like stays text."""
    parsed = _parse(f"key={text}")
    return text if parsed is None or parsed.is_sweep_override() else parsed.value()


def parse_sweep(key: str, text: str) -> types.Sweep | None:
    """What `text` spans, as `interval(0, 1)` or `a,b` do; None if it is one value."""
    parsed = _parse(f"key={text}")
    if parsed is None and re.match(r"\s*[a-z_]+\(", text):
        raise InputError(
            f"{key}: '{text}' is not in Hydra's sweep grammar; write choice(a, b), range(1, 9), "
            "interval(0, 1) or tag(log, interval(1e-4, 1e-2))"
        )
    if parsed is None or not parsed.is_sweep_override():
        return None
    return cast(types.Sweep, parsed._value)


def spell(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(spell, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{spell(item)}" for key, item in value.items()) + "}"
    if isinstance(value, str):
        is_bare = re.fullmatch(r"[\w./-]+", value, re.ASCII) and parse_value(value) == value
        return value if is_bare else _quoted(value)
    return repr(value) if isinstance(value, float) else json.dumps(value)


@cache
def _parse(text: str) -> types.Override | None:
    try:
        return OverridesParser.create().parse_overrides([text])[0]
    except HydraException:
        return None


def _with_quotes(text: str) -> str:
    """Quote the values that Hydra's grammar takes only in quotes, such as `müller/a (1).tsv`."""
    key, equals, value = text.partition("=")
    is_list = value.startswith("[") and value.endswith("]")
    items = [x.strip() for x in (value[1:-1].rstrip(", ") if is_list else value).split(",")]
    if "" in items and len(items) > 1:
        raise InputError(f"'{text}' has a comma without a value; write '' for an empty text")
    listed = ",".join(x if _parse(f"key={x}") else _quoted(x) for x in items)
    return key + equals + (f"[{listed}]" if is_list else listed)


def _quoted(text: str) -> str:
    return types.QuotedString(text, types.Quote.single).with_quotes()


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.text if isinstance(value, types.QuotedString) else value
