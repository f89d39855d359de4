"""Plans the run of a user's program."""

import os
import shlex
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from ablatory.config.environment import leaves
from ablatory.config.overrides import Override
from ablatory.config.schema import SHARED_GROUPS
from ablatory.config.tree import flatten
from ablatory.engine.planner import Run
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.recipes.own.base import OwnRecipe
from ablatory.recipes.own.config import OwnComposer, OwnConfig, as_values
from ablatory.recipes.script.command import ALL, arguments, placeholders, split_command
from ablatory.recipes.script.options import Option, Options
from ablatory.recipes.script.sources import CODE, SourceFinder, Sources, uses_hydra
from ablatory.recipes.script.step import Script, named_files
from ablatory.reports.paths import relative


class ScriptComposer(OwnComposer):
    drops_logger = True

    def change(self, tree: Json, values: Sequence[Override]) -> OwnConfig:
        """Keep typed keys flat, since a Hydra program takes `model=big` beside `model.depth=6`."""
        own = [x for x in values if not self.config_name and x.group not in SHARED_GROUPS]
        flat = flatten({x.key: x.value for x in own})
        return super().change(tree | flat, [x for x in values if x not in own])


class ScriptRecipe(OwnRecipe):
    OwnComposer = ScriptComposer
    step_names = (Script.name,)

    def __init__(
        self,
        command: str,
        config_dirs: Sequence[str] = (),
        config_name: str | None = None,
        depends: Sequence[str] = (),
    ) -> None:
        self.words = split_command(command)
        super().__init__(config_dirs, config_name, depends)
        self._finder = SourceFinder()
        self._sources = cache(self._finder.find)
        self._slots, sources = placeholders(self.words), self._sources(tuple(self.words), ())
        for before, word in pairwise(self.words):
            is_code = Path(word).suffix.lower() in CODE and not placeholders([word])
            if is_code and before == self.words[0] and "=" not in word and not os.path.exists(word):
                raise InputError(f"--script: there is no file {word}")
        self._is_hydra = any(uses_hydra(self._finder.parsed(x)) for x in sources.scripts)
        self._options = self._read_options(sources)

    @property
    def name(self) -> str:
        return "script"

    @property
    def stem(self) -> str:
        named = (word for word in self.words if Path(word).suffix.lower() in CODE)
        return Path(next(named, self.words[0])).name.lstrip(".")

    @property
    def flags(self) -> list[str]:
        program, *rest = self.words
        if os.path.isabs(program) and not Path(program).is_relative_to(Path.cwd()):
            program = Path(program).name
        elif os.path.isabs(program):
            program = f"./{relative(program)}"
        words = [program, *("=".join(relative(word.split("=", 1))) for word in rest)]
        command = " ".join(
            x if placeholders([x]) and " " not in x else shlex.quote(x) for x in words
        )
        return ["--script", command, *self.own_flags]

    def unused_settings(self, config: OwnConfig) -> dict[str, str]:
        if not self._slots or ALL in self.words or self.config_name:
            return {}
        idle = flatten(config.variant()).keys() - self._slots
        return {key: f"the command has no {{{key}}}, and no {ALL}" for key in idle}

    def plan_run(
        self, overrides: Sequence[Override], shared: Sequence[Override] | None = None
    ) -> Run:
        config = self.composer.compose(overrides)
        values = flatten(config.variant()) | {"seed": config.seed}
        for key in sorted(self._slots - values.keys() - {ALL.strip("{}")}):
            raise InputError(
                f"--script has {{{key}}}, which has no value; give {key}=VALUE, "
                f"or write {{{{{key}}}}} for the text itself"
            )
        own = [each for each in overrides if each.group not in SHARED_GROUPS]
        script = {"command": self.words, "values": as_values(values), **self._passing(values, own)}
        script |= {"depends": self.depends} if self.depends else {}
        arguments(self.words, values, values | script.get("typed", {}), script)  # to refuse early
        texts = tuple(x for _, x in leaves(values) if isinstance(x, str))
        texts += tuple(map(str, script.get("typed", {}).values()))
        sources = self._sources(tuple(self.words), texts)
        code = {os.path.relpath(file): self.own_code.hold(file) for file in sources.files}
        script["live"] = sorted(os.path.relpath(x) for x, live in sources.files.items() if live)
        files = named_files(script, code, self.own_inputs)
        settings = {"script": script, "own_imports": code, "own_files": files}
        step = self.step(Script, config, settings, resources=self.resources(config))
        return Run(config, list(overrides), {step.name: step})

    def _passing(self, values: Json, typed: Sequence[Override]) -> Json:
        """Say how the values reach the program, where that is other than `--key=value`."""
        if self._is_hydra or ALL in self.words:
            how: Json = {"hydra": self._is_hydra}
            how["prefixes"] = {each.key: each.prefix for each in typed if each.prefix}
            if self._is_hydra and self.config_name:  # it composes the same config by itself
                how["typed"] = {each.key: each.value for each in typed} | {"seed": values["seed"]}
            return how
        found = {key: self._options.find(key) for key in values if not self._slots}
        options = {key: _set_fields(option) for key, option in found.items() if option}
        lacks_seed = self._options.is_complete and "seed" not in options
        return {"options": options} | ({"omits": ["seed"]} if lacks_seed else {})

    def _read_options(self, sources: Sources) -> Options:
        if not sources.scripts:
            return Options({}, is_complete=False)
        script = next((x for x in sources.scripts if x.suffix == ".py"), sources.scripts[0])
        others = [x for x in sources.files if x.suffix == ".py" and x != script]
        return Options.of(self._finder.parsed(script), list(map(self._finder.parsed, others)))


def _set_fields(option: Option) -> dict[str, Any]:
    return {key: value for key, value in option._asdict().items() if value}


RECIPE = ScriptRecipe
