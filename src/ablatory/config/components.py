"""Config groups that name a class: `_target_`, its arguments, and what it needs and provides."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from pydantic import ConfigDict, Field

from ablatory.config.environment import unset_variables
from ablatory.config.places import packaged
from ablatory.config.settings import (
    Settings,
    validate,
)
from ablatory.config.signatures import schema_of
from ablatory.errors import InputError, unknown
from ablatory.files import Json


class Component(Settings):
    model_config = ConfigDict(extra="allow", serialize_by_alias=True)

    target: str = Field(alias="_target_")
    needs: list[str] = []
    provides: list[str] = []

    @property
    def is_own(self) -> bool:
        """Whether its class is the user's."""
        return self.target not in packaged_targets()

    def arguments(self, where: str = "", *, for_id: bool = False) -> Json:
        given = self.model_extra or {}
        if self.is_own:
            return dict(given)
        schema = schema_of(self.target)
        for key in sorted(given.keys() - schema.model_fields.keys()):
            known = [*schema.model_fields, *type(self).model_fields]
            raise unknown("key", f"{where}.{key}".lstrip("."), (f"{where}.{x}" for x in known))
        checked = validate(schema, given, where)
        return checked.identity() if for_id else checked.model_dump()

    def build(self, *context: Any, **more: Any) -> Any:
        """Build the class, with `context` first and then the YAML's keys and `more` by name."""
        described = {"_target_": self.target, **self.arguments()}
        for name in unset_variables(described):
            raise InputError(f"{self.target} needs the environment variable {name}; set it")
        if not self.is_own:
            module, _, name = self.target.rpartition(".")
            return getattr(import_module(module), name)(*context, **self.arguments(), **more)
        from hydra.utils import instantiate  # slow to import

        return instantiate(described, _partial_=True, _convert_="all")(*context, **more)

    def identity(self) -> Json:
        return {"_target_": self.target, **self.arguments(for_id=True)}


@cache
def packaged_targets() -> set[str]:
    """Return the classes that the packaged files name. A stored run may load these untrusted."""
    texts = (file.read_text(encoding="utf-8") for file in packaged("conf").rglob("*.yaml"))
    return {target for text in texts for target in re.findall(r"_target_: ([\w.]+)", text)}


def own_components(tree: Any) -> Iterator[Json]:
    """Yield each mapping in a config, at any depth, whose `_target_` is no packaged class."""
    if isinstance(tree, dict):
        if "_target_" in tree and str(tree["_target_"]) not in packaged_targets():
            yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for branch in tree:
            yield from own_components(branch)


def own_targets(tree: Any) -> Iterator[str]:
    return (str(component["_target_"]) for component in own_components(tree))


def commands_in(tree: Any) -> Iterator[str]:
    """Yield the command of each component that has one, at any depth."""
    is_packaged = isinstance(tree, dict) and str(tree.get("_target_")) in packaged_targets()
    if is_packaged and "command" in tree:
        yield str(tree["command"])
    for branch in (
        tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ()
    ):
        yield from commands_in(branch)
