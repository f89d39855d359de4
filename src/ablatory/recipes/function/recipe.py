"""Plans the call of a user's function."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict

from ablatory.config.compose import Composer
from ablatory.config.overrides import Override
from ablatory.config.schema import SHARED_GROUPS, OpenConfig, OpenLauncher
from ablatory.config.signatures import check_function
from ablatory.engine.step import Resources, Step
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.machine.gpus import has_driver
from ablatory.recipes.function.step import Call
from ablatory.reports.paths import relative
from ablatory.studies.recipe import Recipe


class FunctionLauncher(OpenLauncher):
    model_config = ConfigDict(extra="forbid")
    accelerator: Literal["auto", "cpu", "gpu"] = "auto"


class FunctionConfig(OpenConfig):
    launcher: FunctionLauncher


class FunctionComposer(Composer[FunctionConfig]):
    """Takes whatever keys are typed, or else those of the user's own primary config."""

    def __init__(self, config_dirs: Sequence[str], config_name: str | None) -> None:
        super().__init__(FunctionConfig, config_dirs)
        self.config_name = config_name and config_name.removesuffix(".yaml")
        if self.config_name and not self._own_file(self.config_name):
            raise InputError(f"--config-name {config_name}: no such file in ./conf or --config-dir")

    def folders_of(self, group: str) -> list[Path]:
        return super().folders_of(group) or (self.own_dirs if self.config_name else [])

    def is_open(self, key: str) -> bool:
        is_shared = key.partition(".")[0] in SHARED_GROUPS
        return key == "launcher.accelerator" or not (self.config_name or is_shared)

    def _load(self, choices: Sequence[Override]) -> Json:
        tree = super()._load([each for each in choices if each.key in SHARED_GROUPS])
        if not self.config_name:
            return tree
        own = self._compose(self.config_name, [x for x in choices if x.key not in SHARED_GROUPS])
        for key in own.keys() & SHARED_GROUPS:
            raise InputError(
                f"{self.config_name}.yaml has the key {key}, which is ablatory's; rename it"
            )
        return tree | own


class FunctionRecipe(Recipe):
    step_names = (Call.name,)

    def __init__(
        self,
        function: str,
        config_dirs: Sequence[str] = (),
        config_name: str | None = None,
        depends: Sequence[str] = (),
    ) -> None:
        self.function, self.config_name, self.depends = function, config_name, list(depends)
        super().__init__(config_dirs)
        check_function(function, self.composer.import_roots)
        for path in depends:
            if not self.own_inputs.contents(function, "depends", path):
                raise InputError(f"depends: {path} names no file, or a folder that holds the store")

    @property
    def name(self) -> str:
        return "function"

    @property
    def stem(self) -> str:
        return self.function

    @property
    def flags(self) -> list[str]:
        named = ["--config-name", self.config_name] if self.config_name else []
        depends = (word for path in self.depends for word in ("--depends", relative(path)))
        return ["--function", self.function, *named, *depends]

    def make_composer(self) -> FunctionComposer:
        return FunctionComposer(self.config_dirs, self.config_name)

    def plan(self, config: FunctionConfig) -> list[Step]:
        called = {"_target_": self.function, "config": _as_values(config.variant())}
        called |= {"depends": self.depends} if self.depends else {}
        resources = Resources(self._accelerator(config), chosen_by="launcher.accelerator")
        return [
            self.step(Call, config, {"seed": config.seed, "function": called}, resources=resources)
        ]

    def _accelerator(self, config: FunctionConfig) -> Literal["auto", "cpu", "gpu"]:
        """Spare the seconds of asking torch, on a machine that has no GPU's driver."""
        launcher = config.launcher
        is_plain = launcher.accelerator == "auto" and launcher.kind == "local" and not has_driver()
        return "cpu" if is_plain else launcher.accelerator


def _as_values(tree: Any) -> Any:
    """Respell `_target_`, since the function builds those classes, and ablatory does not."""
    if isinstance(tree, dict):
        return {"_class_" if key == "_target_" else key: _as_values(x) for key, x in tree.items()}
    return list(map(_as_values, tree)) if isinstance(tree, list) else tree


RECIPE = FunctionRecipe
