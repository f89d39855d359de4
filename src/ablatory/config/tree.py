"""Nested settings, addressed by dotted keys, and their `${…}` interpolations."""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ablatory.config.overrides import Override
from ablatory.errors import InputError, unknown
from ablatory.files import Json

T = TypeVar("T")
NESTED = "overrides"
"""Under this key stand the overrides of another run, which are replaced and never merged."""


def flatten(tree: Json, above: str = "", whole: bool = False) -> Json:
    """Return one key for each value. With `whole`, another run's overrides stay one value."""
    flat: Json = {}
    for key, value in tree.items():
        if (
            isinstance(value, dict)
            and value
            and not (whole and f".{above}{key}".endswith(f".{NESTED}"))
        ):
            flat |= flatten(value, f"{above}{key}.", whole)
        else:
            flat[f"{above}{key}"] = value
    return flat


def map_values(tree: T, change: Callable[[Any], Any]) -> T:
    """Return a copy with each value changed, within nested mappings and lists."""
    if isinstance(tree, dict):
        return cast(T, {key: map_values(node, change) for key, node in tree.items()})
    if isinstance(tree, list):
        return cast(T, [map_values(node, change) for node in tree])
    return cast(T, change(tree))


def apply(tree: Json, override: Override) -> None:
    """Change `tree` as Hydra would: only `+` adds a key, and a mapping is merged in."""
    *parents, name = override.key.split(".")
    node: Any = tree
    for part in parents:
        if override.prefix in ("+", "++") and isinstance(node, dict):
            node.setdefault(part, {})
        node = node.get(part) if isinstance(node, dict) else None
    exists = isinstance(node, dict) and name in node
    may_add = override.prefix in ("+", "++")
    if not isinstance(node, dict) or not (exists or may_add):
        raise unknown("key", override.key, [*tree, *flatten(tree)])
    if exists and override.prefix == "+":
        raise InputError(f"{override.key} exists already; set it without the +")

    if override.prefix == "~":
        del node[name]
    elif isinstance(override.value, dict) and isinstance(node.get(name), dict) and name != NESTED:
        for key, value in override.value.items():
            apply(tree, Override(f"{override.key}.{key}", value, override.prefix))
    else:
        node[name] = override.value


def resolved(tree: Json) -> Json:
    written = " ".join(re.findall(r'\$\{(?:[^"\\]|\\.)*', json.dumps(tree, ensure_ascii=False)))
    concerned = {key: x for key, x in tree.items() if key in written or "${" in repr(x)}
    # Only `oc.select` is known to depend on nothing but the config.
    repeatable = not re.search(r"\$\{(?!oc\.select:)[\w.]+:|\$\{[^}]*\$\{", written)
    text = _resolve(json.dumps(concerned)) if repeatable else _resolve.__wrapped__(json.dumps(tree))
    return tree | dict(json.loads(text))


@lru_cache(maxsize=256)
def _resolve(text: str) -> str:
    try:
        return json.dumps(OmegaConf.to_container(OmegaConf.create(json.loads(text)), resolve=True))
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
