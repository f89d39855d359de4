"""Hydra composes the chosen groups, once for each set of choices; values go onto copies."""

import copy
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra.core.default_element import ResultDefault
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import MISSING, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ablatory.config import budget
from ablatory.config.checks import check_config
from ablatory.config.components import own_targets
from ablatory.config.environment import Reference, concealed, concealed_in, find_references
from ablatory.config.interpolation import resolved
from ablatory.config.overrides import Override
from ablatory.config.own_files import OwnFiles
from ablatory.config.places import import_roots, own_config_dirs, packaged
from ablatory.config.schema import USUAL_VOCABULARY, RunConfig
from ablatory.config.settings import validate
from ablatory.config.tree import apply, flatten
from ablatory.config.yaml_text import read_yaml_text
from ablatory.errors import InputError, unknown
from ablatory.files import Json

LIMITS = ("trainer.max_epochs", "trainer.max_steps")
PRIMARY = "ablatory"
RECIPES = ("data", "model", "task")
"""Groups whose files may bring values for other groups."""
CONFIG_FAULTS = (HydraException, OmegaConfBaseException, yaml.YAMLError, OSError, ValueError)


class Composer:
    def __init__(self, config_dirs: Sequence[str | Path] = ()) -> None:
        self.own_dirs = own_config_dirs(config_dirs)
        self.import_roots = import_roots(self.own_dirs)
        self._dirs = [*self.own_dirs, packaged("conf")]
        self._options: dict[str, set[str]] = {}
        self._composed: dict[tuple[str, ...], Json] = {}

    def compose(self, overrides: Sequence[Override]) -> RunConfig:
        return change(*self._split(overrides))

    def left_to_corpus(self, overrides: Sequence[Override]) -> list[str]:
        """Return the keys whose values the size of the corpus decides."""
        tree, values = self._split(overrides)
        return budget.left_open(_with_values(tree, values))

    def choices(self, overrides: Sequence[Override]) -> list[Override]:
        """A task brings its metrics and its recipe, so it is a group as well as a value."""
        tasks = [Override("task", each.value) for each in overrides if each.key == "data.task"]
        return [*filter(self.is_choice, overrides), *tasks]

    def is_choice(self, override: Override) -> bool:
        """Whether the override picks a file of a group, rather than setting a value."""
        return not isinstance(override.value, dict) and bool(self.options(override.key))

    def options(self, group: str) -> set[str]:
        if group not in self._options:
            files = (file for folder in self._dirs for file in (folder / group).glob("*.yaml"))
            self._options[group] = {file.stem for file in files}
        return self._options[group]

    def option_of(self, group: str, tree: Json) -> str | None:
        """The option that gives `tree` its values in that group, or else its class or kind."""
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
        """Whether it is a group, or a key under some option of its group."""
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
        values = [override for override in overrides if not self.is_choice(override)]
        _lift_other_limit(tree, values)
        for override in values:
            self._refuse_key_of_other_option(tree, override)
        return tree, values

    def _refuse_key_of_other_option(self, tree: Json, override: Override) -> None:
        """Such a key is spelt right, so the nearest valid one would be no help."""
        group, _, name = override.key.partition(".")
        if override.prefix or not name or not self.options(group) or name in tree.get(group, {}):
            return
        for folder in self._dirs:
            for file in sorted((folder / group).glob("*.yaml")):
                if re.search(rf"^\s*{re.escape(name)}:", read_yaml_text(file), re.MULTILINE):
                    raise InputError(
                        f"{override.key} is a key of {group}={file.stem}, which this run does not "
                        "use; choose that, or in a study file set the key in that row alone"
                    )

    def check_options(self, choices: Sequence[Override]) -> None:
        for choice in choices:
            names = choice.value if isinstance(choice.value, list) else [choice.value]
            if isinstance(choice.value, list) and choice.key != "metrics":
                raise InputError(f"{choice} chooses several; to compare them, leave out the [ ]")
            for name in names:
                if str(name) not in self.options(choice.key):
                    raise unknown(f"{choice.key} option", str(name), self.options(choice.key))

    def _load(self, choices: Sequence[Override]) -> Json:
        # Hydra's compose() puts the main folder first, and needs a global that a caller may hold.
        Plugins.instance()  # registers the file:// and pkg:// sources
        search_path = ConfigSearchPathImpl()
        search_path.append("hydra", "pkg://hydra.conf")
        for folder in self.own_dirs:
            search_path.append("main", OwnFiles.address(folder))
        search_path.append("main", f"file://{packaged('conf')}")
        search_path.append("schema", "structured://")
        loader, words = ConfigLoaderImpl(search_path), list(map(str, choices))
        tree = _as_tree(loader.load_configuration(PRIMARY, words, RunMode.RUN, from_shell=False))
        del tree["hydra"]
        if self.own_dirs:
            files = loader.compute_defaults_list(PRIMARY, words, RunMode.RUN).defaults
            for file in self._own_files(files):
                _lift_other_limit(tree, own := self._own_values(file))
                for value in own:
                    apply(tree, value)
        return tree

    def _own_files(self, files: Sequence[ResultDefault]) -> list[ResultDefault]:
        """Return the user's files that beat the packaged ones, each after those that it beats.

        One that a packaged file builds on does not, and a user's recipe yields to their others.
        """
        parents = {file.config_path: file.parent for file in files}
        recipes = {x.config_path for x in files if not x.package and _group_of(x) in RECIPES}

        def lineage(path: str | None) -> list[str]:
            return [path, *lineage(parents.get(path))] if path and path != PRIMARY else []

        chosen = [file for file in files if file.config_path != PRIMARY]
        own = [file for file in chosen if all(map(self._own_file, lineage(file.config_path)))]
        return sorted(own, key=lambda file: recipes.isdisjoint(lineage(file.config_path)))

    def _own_file(self, path: str | None) -> Path | None:
        return next(filter(Path.is_file, (x / f"{path}.yaml" for x in self.own_dirs)), None)

    def _own_values(self, chosen: ResultDefault) -> list[Override]:
        file = cast(Path, self._own_file(chosen.config_path))
        values = _as_tree(OmegaConf.create(read_yaml_text(file)))
        if not isinstance(values, dict):
            raise InputError(f"{file} should be a mapping of keys to values")
        own = {key: x for key, x in values.items() if key not in ("defaults", "hydra")}
        flat = flatten(own, f"{chosen.package}." if chosen.package else "")
        return [Override(key, value, "++") for key, value in flat.items() if value != MISSING]


def change(tree: Json, values: Sequence[Override]) -> RunConfig:
    """The checked config that `tree` gives with those values set."""
    before, tree = flatten(tree), _with_values(tree, values)
    budget.settle_as_usual(tree)
    found = resolved(tree)
    try:
        _keep_declared_types(found, before)
        _settle_vocabulary(found)
        config = check_config(found)
    except InputError as error:
        raise InputError(concealed_in(str(error), tree)) from None
    references = find_references(tree, found)
    return config.taking([each for each in references if _can_stand(each, found)])


def _with_values(tree: Json, values: Sequence[Override]) -> Json:
    for override in values:
        apply(tree, copy.deepcopy(override))
    return tree


def _can_stand(reference: Reference, tree: Json) -> bool:
    """Whether a stored config opens with it, as one with text for `model.width` would not."""
    try:
        for component in validate(RunConfig, concealed(tree, [reference])).components().values():
            component.arguments()
    except InputError:
        return False
    return True


def _group_of(file: ResultDefault) -> str:
    return str(file.config_path).partition("/")[0]


def _settle_vocabulary(tree: Json) -> None:
    """`auto` is left to the planner only for the user's own files, which it has to read."""
    tokenizer, data = tree.get("tokenizer"), tree.get("data")
    is_auto = isinstance(tokenizer, dict) and tokenizer.get("vocab_size") == "auto"
    if is_auto and isinstance(data, dict) and data.get("name") != "files":
        tree["tokenizer"]["vocab_size"] = USUAL_VOCABULARY


def _lift_other_limit(tree: Json, values: Sequence[Override]) -> None:
    """A user's `max_steps` must not be cut short by a recipe's `max_epochs`, nor the reverse."""
    typed = flatten({override.key: override.value for override in values})
    if any(typed.get(limit) not in (None, -1) for limit in LIMITS):
        tree.setdefault("trainer", {}).update(max_epochs=None, max_steps=None)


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
