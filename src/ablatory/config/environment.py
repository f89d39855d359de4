"""Values from the environment may be secrets, so they are written down as their references."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ablatory.config.tree import resolved
from ablatory.files import Json, digest

REFERENCE = re.compile(r"\$\{oc\.env:([\w.-]+)\}")
DECODED = re.compile(rf"\$\{{oc\.decode:{REFERENCE.pattern}\}}")
MARK = "ABLATORY_ENVIRONMENT_"
SHORTEST_SECRET = 4
"""Shorter values turn up in any message by chance."""
SHORTEST_KEY = 8
"""Shorter values turn up among other settings by chance."""

Place = tuple[str | int, ...]


class Reference(NamedTuple):
    place: Place
    value: Any
    written: str


def find_references(tree: Json, values: Json) -> list[Reference]:
    """Return those of the resolved `values` that `tree` takes from the environment, by any way."""
    if "oc.env" not in (text := json.dumps(tree)):
        return []
    OmegaConf.register_new_resolver("ablatory.mark", _mark, replace=True)
    marked = OmegaConf.create(json.loads(text.replace("oc.env", "ablatory.mark")))
    return list(_marked_in(marked, values, ()))


def concealed(tree: Json, references: Sequence[Reference]) -> Json:
    """Return a config with the references in their places."""
    return dict(_replaced(tree, {each.place: each.written for each in references}))


def concealed_by_key(settings: Json, references: Sequence[Reference]) -> Json:
    """Return settings of any layout, with a reference wherever its key has its value.

    A user's step may hold a value under another key, or within a longer text.
    """
    if not references:
        return settings
    written = {(key_of(each.place), repr(each.value)): each.written for each in references}
    found = [
        Reference(place, value, written[key_of(place), repr(value)])
        for place, value in nodes(settings)
        if place and (key_of(place), repr(value)) in written
    ]
    settings = concealed(settings, found)
    texts = [x for x in references if isinstance(x.value, str) and len(x.value) >= SHORTEST_KEY]
    for each in texts if "_target_" in settings else ():
        within = {
            place: text.replace(each.value, each.written)
            for place, text in leaves(settings)
            if isinstance(text, str) and key_of(place) != "_target_" and text != each.written
        }
        settings = _replaced(settings, within)
    return settings


def concealed_in(text: str, tree: Json) -> str:
    """Return a message without the values of the variables that a written config refers to."""
    values = {os.environ.get(name, ""): name for name in REFERENCE.findall(json.dumps(tree))}
    values = {spelt: name for value, name in values.items() for spelt in _spellings(value)}
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= SHORTEST_SECRET:
            text = text.replace(value, f"${{oc.env:{values[value]}}}")
    return text


def _spellings(value: str) -> list[str]:
    """Return a value as messages quote it: plainly, escaped, in a URL, or a line at a time."""
    escaped = [repr(value)[1:-1], repr(f'{value}"')[1:-2], ascii(value)[1:-1]]
    in_urls = [quote(value), quote(value, safe=""), quote_plus(value)]
    return [value, *escaped, json.dumps(value)[1:-1], *in_urls, *value.splitlines()]


def restored(tree: Json) -> Json:
    """Return a written config with the values of those variables that are set."""
    return dict(_replaced(tree, {each.place: each.value for each in references_in(tree)}))


def references_in(tree: Json) -> list[Reference]:
    """Return a written config's references, with the values that they have now."""
    if "oc.env" not in str(tree):
        return []
    written = ((place, x) for place, x in leaves(tree) if REFERENCE.search(str(x)))
    return [Reference(place, _restored(text), text) for place, text in written]


def values_digest(tree: Json) -> str:
    """Name the values that a written config's references have now."""
    return digest([each.value for each in references_in(tree)])


def unset_variables(tree: Any) -> list[str]:
    return [name for name in REFERENCE.findall(json.dumps(tree)) if name not in os.environ]


def with_unset_escaped(tree: Json) -> Json:
    """Return a written config that resolves, keeping the references that cannot be followed."""
    escaped = {at: x.replace("${", r"\${") for at, x in leaves(tree) if unset_variables(x)}
    return dict(_replaced(tree, escaped))


def for_shell(line: str) -> str:
    """Return a written line of a job script, in which the shell looks the variables up."""
    return REFERENCE.sub(r"${\1}", line)


def leaves(tree: Any) -> Iterator[tuple[Place, Any]]:
    """Yield each value within nested mappings and lists, with its place."""
    return ((place, x) for place, x in nodes(tree) if not isinstance(x, dict | list))


def nodes(tree: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Yield the tree and all that it holds, at any depth, each with its place."""
    yield place, tree
    if isinstance(tree, dict | list):
        for key, branch in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from nodes(branch, (*place, key))


def _marked_in(marked: Any, value: Any, place: Place) -> Iterator[Reference]:
    if OmegaConf.is_config(marked):
        for key in value if isinstance(value, dict) else range(len(value)):
            with suppress(OmegaConfBaseException):  # the variable only chose among other values
                yield from _marked_in(marked[key], value[key], (*place, key))
    elif MARK in str(marked):
        written = re.sub(rf"{MARK}(.+?){MARK}", r"${oc.env:\1}", str(marked))
        is_text = _restored(written) == value
        yield Reference(place, value, written if is_text else f"${{oc.decode:{written}}}")


def _mark(name: str, *default: Any) -> Any:
    return f"{MARK}{name}{MARK}" if name in os.environ or not default else default[0]


def _restored(value: Any) -> Any:
    if not isinstance(value, str) or unset_variables(value):
        return value
    if DECODED.fullmatch(value):
        return resolved({"value": value})["value"]
    return REFERENCE.sub(lambda found: os.environ[found[1]], value)


def key_of(place: Place) -> str:
    """Return the key that a value stands under, also within a list."""
    return next(part for part in reversed(place) if isinstance(part, str))


def _replaced(tree: Any, values: Mapping[Place, Any], place: Place = ()) -> Any:
    if place in values:
        return values[place]
    if isinstance(tree, dict):
        return {key: _replaced(x, values, (*place, key)) for key, x in tree.items()}
    if isinstance(tree, list):
        return [_replaced(x, values, (*place, at)) for at, x in enumerate(tree)]
    return tree
