"""Plans the call of a user's function."""

from collections.abc import Sequence

from ablatory.config.signatures import check_function
from ablatory.engine.step import Step
from ablatory.recipes.function.step import Call
from ablatory.recipes.own.base import OwnRecipe
from ablatory.recipes.own.config import OwnConfig, as_values


class FunctionRecipe(OwnRecipe):
    step_names = (Call.name,)

    def __init__(
        self,
        function: str,
        config_dirs: Sequence[str] = (),
        config_name: str | None = None,
        depends: Sequence[str] = (),
    ) -> None:
        self.function = function
        super().__init__(config_dirs, config_name, depends)
        check_function(function, self.composer.import_roots)

    @property
    def name(self) -> str:
        return "function"

    @property
    def stem(self) -> str:
        return self.function

    @property
    def flags(self) -> list[str]:
        return ["--function", self.function, *self.own_flags]

    def plan(self, config: OwnConfig) -> list[Step]:
        called = {"_target_": self.function, "config": as_values(config.variant())}
        called |= {"depends": self.depends} if self.depends else {}
        settings = {"seed": config.seed, "function": called}
        return [self.step(Call, config, settings, resources=self.resources(config))]


RECIPE = FunctionRecipe
