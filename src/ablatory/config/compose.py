"""Hydra composes the chosen groups, once for each set of choices; values go onto copies."""

import copy
import filecmp
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, Generic, TypeVar, cast

import yaml
from hydra.core.config_loader import ConfigLoader
from hydra.core.default_element import ResultDefault
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import MISSING, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic_core import to_jsonable_python

from ablatory.config.components import own_targets
from ablatory.config.environment import Reference, concealed, concealed_in, find_references, nodes
from ablatory.config.loader import config_loader
from ablatory.config.overrides import Override
from ablatory.config.places import import_roots, own_config_dirs, packaged
from ablatory.config.schema import SHARED_GROUPS, Config
from ablatory.config.settings import validate
from ablatory.config.tree import apply, flatten, resolved
from ablatory.config.yaml_text import read_yaml_text
from ablatory.errors import InputError, unknown
from ablatory.files import Json

CONFIG_FAULTS = (HydraException, OmegaConfBaseException, yaml.YAMLError, OSError, ValueError)


C = TypeVar("C", bound=Config)


class Composer(Generic[C]):
    """Composes `launcher`, `logger`, `seed` and the schema's defaults. A subclass adds groups."""

    primary = "platform"
    presets: Sequence[str] = ()
    """The groups whose files may bring values for other groups."""
    lists: Sequence[str] = ()
    """The groups of which several options may be chosen."""
    limits: Sequence[str] = ()
    """Keys of which the one that is set lifts the others, so that none cuts it short."""
    shorthands: Mapping[str, Sequence[str]] = MappingProxyType({})
    """Keys that stay null, since setting one sets those others in its place."""
    hints: Mapping[str, str] = MappingProxyType({})
    """What is likely to be meant by a key of another option."""
    keeps_types = True
    """Whether a value for a user's component must have the type of the one in its YAML file."""

    def __init__(self, schema: type[C], config_dirs: Sequence[str | Path] = ()) -> None:
        self.schema = schema
        self.own_dirs = own_config_dirs(config_dirs)
        self.import_roots = import_roots(self.own_dirs)
        self._options: dict[str, set[str]] = {}
        self._composed: dict[tuple[str, ...], Json] = {}

    def compose(self, overrides: Sequence[Override]) -> C:
        return self.change(*self._split(overrides))

    def choices(self, overrides: Sequence[Override]) -> list[Override]:
        return list(filter(self.is_choice, overrides))

    def folders_of(self, group: str) -> list[Path]:
        """Return the folders that hold a group's options, or none if it is no group."""
        return [*self.own_dirs, packaged("conf")] if group in SHARED_GROUPS else []

    def is_open(self, key: str) -> bool:
        """Say whether the key needs no + though no file has it, as a field without a default."""
        declared = self.schema.model_fields.get(name := key.partition(".")[0])
        return bool(declared and declared.is_required() and name not in Config.model_fields)

    def change(self, tree: Json, values: Sequence[Override]) -> C:
        """Return the checked config that `tree` gives with those values set."""
        before, tree = flatten(tree), self.with_values(tree, values)
        _refuse_other_keys(tree)
        self.settle(tree)
        found = resolved(tree)
        try:
            _keep_declared_types(found, before if self.keeps_types else {})
            config = self.check(found)
        except InputError as error:
            raise InputError(concealed_in(str(error), tree)) from None
        references = find_references(tree, found)
        return config.taking([each for each in references if self._can_stand(each, found)])

    def with_values(self, tree: Json, values: Sequence[Override]) -> Json:
        """Set those values in `tree`, in their order, and return it."""
        for override in values:
            apply(tree, copy.deepcopy(override))
            for key, meant in self.shorthands.items():
                group, name = key.split(".")
                if isinstance(at := tree.get(group), dict) and at.get(name) is not None:
                    value, at[name] = at[name], None
                    self.with_values(tree, [Override(each, value) for each in meant])
        return tree

    def check_overrides(self, tree: Json, overrides: Sequence[Override]) -> None:
        """Refuse an override that does not apply to the chosen groups, which `tree` holds."""

    def settle(self, tree: Json) -> None:
        """Fill in the values that depend on others, before interpolations are resolved."""

    def check(self, tree: Json) -> C:
        """Return the tree as a config, or refuse it."""
        return validate(self.schema, tree, as_json=True)

    def check_written(self, tree: Json) -> None:
        """Refuse a stored config that would not open."""
        validate(self.schema, tree, as_json=True)

    def _can_stand(self, reference: Reference, tree: Json) -> bool:
        """Say whether a stored config opens with it, as one with text for a number would not."""
        try:
            self.check_written(concealed(tree, [reference]))
        except InputError:
            return False
        return True

    def _lift_other_limits(self, tree: Json, values: Sequence[Override]) -> None:
        typed = flatten({override.key: override.value for override in values})
        if any(typed.get(limit) not in (None, -1) for limit in self.limits):
            self.with_values(tree, [Override(limit, None, "++") for limit in self.limits])

    def is_choice(self, override: Override) -> bool:
        """Say whether the override picks a file of a group, rather than setting a value."""
        return not isinstance(override.value, dict) and bool(self.options(override.key))

    def lacks(self, override: Override, overrides: Sequence[Override]) -> bool:
        """Say whether the groups that the overrides choose have no such key."""
        if override.prefix or self.is_choice(override) or self.is_open(override.key):
            return False
        node: Any = self.groups(self.choices(overrides))
        for part in override.key.split("."):
            if not isinstance(node, dict) or part not in node:
                return True
            node = node[part]
        return False

    def options(self, group: str) -> set[str]:
        if group not in self._options:
            files = (file for at in self.folders_of(group) for file in (at / group).glob("*.yaml"))
            self._options[group] = {file.stem for file in files}
        return self._options[group]

    def option_of(self, group: str, tree: Json) -> str | None:
        """Return the option that gives `tree` that group's values, or else its class or kind."""
        found = {
            x: self.groups([Override(group, x)]).get(group, {}) for x in sorted(self.options(group))
        }
        ours = tree.get(group, {})
        marks = ("_target_", "kind", "name", "cell")
        alike = [x for x, values in found.items() if values == ours]
        akin = [
            x for x, values in found.items() if all(values.get(m) == ours.get(m) for m in marks)
        ]
        return alike[0] if alike else akin[0] if len(akin) == 1 else None

    def knows(self, key: str) -> bool:
        """Say whether it is a group, or a key under some option of its group."""
        group = key.partition(".")[0]
        trees = (self.groups([Override(group, option)]) for option in sorted(self.options(group)))
        return key == "seed" or any(key in tree or key in flatten(tree) for tree in trees)

    def groups(self, choices: Sequence[Override]) -> Json:
        latest = list({choice.key: choice for choice in choices}.values())
        key = tuple(map(str, latest))
        if key not in self._composed:
            self.check_options(latest)
            try:
                self._composed[key] = self._load(latest)
            except CONFIG_FAULTS as error:
                reason = " ".join(str(error.__cause__ or error).split("\n\n")[0].split())
                raise InputError(f"cannot compose {' '.join(key)}: {reason}") from None
        return copy.deepcopy(self._composed[key])

    def _split(self, overrides: Sequence[Override]) -> tuple[Json, list[Override]]:
        """Return the tree of the chosen groups, and the values that are still to be set in it."""
        tree = self.groups(self.choices(overrides))
        self.check_overrides(tree, overrides)
        values = [override for override in overrides if not self.is_choice(override)]
        self._lift_other_limits(tree, values)
        for override in values:
            self._refuse_key_of_other_option(tree, override)
        return tree, [
            replace(x, prefix="++") if not x.prefix and self.is_open(x.key) else x for x in values
        ]

    def _refuse_key_of_other_option(self, tree: Json, override: Override) -> None:
        """Refuse a key that only another option of its group has, and name that option."""
        group, _, name = override.key.partition(".")
        if override.prefix or not name or not self.options(group) or name in tree.get(group, {}):
            return
        files = (x for at in self.folders_of(group) for x in sorted((at / group).glob("*.yaml")))
        has_key = re.compile(rf"^\s*{re.escape(name)}:", re.MULTILINE).search
        likely = sorted({file.stem for file in files if has_key(read_yaml_text(file))})
        if options := [x for x in likely if name in self.groups([Override(group, x)])[group]]:
            way_out = self.hints.get(
                override.key, "choose that, or give it to a study with such a row"
            )
            raise InputError(
                f"{override.key} is a key of {group}={' or '.join(options)}, which this run does "
                f"not use; {way_out}"
            )

    def check_options(self, choices: Sequence[Override]) -> None:
        for choice in choices:
            names = choice.value if isinstance(choice.value, list) else [choice.value]
            if isinstance(choice.value, list) and choice.key not in self.lists:
                raise InputError(f"{choice} chooses several; to compare them, leave out the [ ]")
            for name in names:
                if str(name) not in self.options(choice.key):
                    raise unknown(f"{choice.key} option", str(name), self.options(choice.key))

    def _load(self, choices: Sequence[Override]) -> Json:
        tree, words = self._compose(self.primary, choices), list(map(str, choices))
        del tree["hydra"]
        for key, declared in self.schema.model_fields.items():
            if key not in tree and not declared.is_required():
                tree[key] = to_jsonable_python(declared.get_default(call_default_factory=True))
        if self.own_dirs:
            files = self._loader.compute_defaults_list(self.primary, words, RunMode.RUN).defaults
            for file in self._own_files(files):
                self._lift_other_limits(tree, own := self._own_values(file))
                self.with_values(tree, own)
        return tree

    def _compose(self, primary: str, choices: Sequence[Override]) -> Json:
        words = list(map(str, choices))
        return _as_tree(
            self._loader.load_configuration(primary, words, RunMode.RUN, from_shell=False)
        )

    @cached_property
    def _loader(self) -> ConfigLoader:
        return config_loader(self.own_dirs)

    def _own_files(self, files: Sequence[ResultDefault]) -> list[ResultDefault]:
        """Return the user's files that beat the packaged ones, each after those that it beats.

        One that a packaged file builds on does not, and a user's preset yields to their others.
        """
        parents = {file.config_path: file.parent for file in files}
        presets = {x.config_path for x in files if not x.package and _group_of(x) in self.presets}

        def lineage(path: str | None) -> list[str]:
            return [path, *lineage(parents.get(path))] if path and path != self.primary else []

        chosen = [file for file in files if file.config_path != self.primary]
        own = [file for file in chosen if all(map(self._own_file, lineage(file.config_path)))]
        # Mere copies of packaged files, as in a clone, count only with an edited one in their tree.
        edited = {lineage(x.config_path)[-1] for x in own if not self._is_copy(x.config_path)}
        own = [file for file in own if lineage(file.config_path)[-1] in edited]
        return sorted(own, key=lambda file: presets.isdisjoint(lineage(file.config_path)))

    def _own_file(self, path: str | None) -> Path | None:
        return next(filter(Path.is_file, (x / f"{path}.yaml" for x in self.own_dirs)), None)

    def _is_copy(self, path: str | None) -> bool:
        original, own = packaged("conf") / f"{path}.yaml", cast(Path, self._own_file(path))
        return original.is_file() and filecmp.cmp(own, original, shallow=False)

    def _own_values(self, chosen: ResultDefault) -> list[Override]:
        file = cast(Path, self._own_file(chosen.config_path))
        values = _as_tree(OmegaConf.create(read_yaml_text(file)))
        if not isinstance(values, dict):
            raise InputError(f"{file} should be a mapping of keys to values")
        own = {key: x for key, x in values.items() if key not in ("defaults", "hydra")}
        if self._lacks_header(chosen.package, own):
            raise InputError(f"{file} needs `# @package _global_` as its first line")
        flat = flatten(own, f"{chosen.package}." if chosen.package else "")
        return [Override(key, value, "++") for key, value in flat.items() if value != MISSING]

    def _lacks_header(self, package: str | None, own: Json) -> bool:
        """Say whether a file holds whole groups, and yet would put them under its own."""
        groups = self.schema.model_fields.keys()
        if not package or "." in package or self.schema.model_config.get("extra") == "allow":
            return False
        nests_itself = isinstance(own.get(package), dict) and own.keys() <= groups
        return nests_itself or (package not in groups and bool(own))


def _group_of(file: ResultDefault) -> str:
    return str(file.config_path).partition("/")[0]


def _keep_declared_types(tree: Json, before: Json) -> None:
    """A user's component has no schema but its YAML file, whose values give the types."""
    for key, value in flatten(tree).items():
        declared = before.get(key)
        if declared is None or value is None or "${" in str(declared):
            continue
        if type(value) is type(declared) or not any(own_targets(tree[key.split(".")[0]])):
            continue
        if isinstance(declared, float) and type(value) is int:
            apply(tree, Override(key, float(value)))
        else:
            raise InputError(
                f"{key}={value!r} is not valid: it should be of type {type(declared).__name__}, "
                f"like the {declared!r} in its YAML file"
            )


def _as_tree(config: Any) -> Json:
    return cast(Json, OmegaConf.to_container(config))


def _refuse_other_keys(tree: Json) -> None:
    """Refuse a key such as 0, which would be stored and read back as text, and so not found."""
    for place, node in nodes(tree):
        if isinstance(node, dict) and (others := [x for x in node if not isinstance(x, str)]):
            where = ".".join(map(str, place)) or "the config"
            raise InputError(f"{where} has the key {others[0]}, which is no text; quote it")
