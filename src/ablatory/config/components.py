"""Config groups that name a class: `_target_`, its arguments, and what it needs and provides."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from ablatory.config.arguments import BUILT_IN
from ablatory.config.environment import unset_variables
from ablatory.config.settings import (
    Count,
    Positive,
    Settings,
    validate,
)
from ablatory.errors import InputError
from ablatory.files import Json

ROLES = ("encoder", "decoder", "cross")
"""The kinds of attention."""


class FineTuning(Settings):
    weight: Annotated[float, Field(ge=0, le=1)]
    lr: Positive
    epochs: Count


class Component(Settings):
    model_config = ConfigDict(extra="allow", serialize_by_alias=True)

    target: str = Field(alias="_target_")
    needs: list[str] = []
    provides: list[str] = []

    @property
    def is_own(self) -> bool:
        """Whether it is the user's."""
        return self.target not in BUILT_IN

    def arguments(self, where: str = "", *, for_id: bool = False) -> Json:
        given = self.model_extra or {}
        if self.is_own:
            return dict(given)
        checked = validate(BUILT_IN[self.target], given, where)
        return checked.identity() if for_id else checked.model_dump()

    def build(self, *context: Any) -> Any:
        """An instance of the class, given `context` first and then the YAML's keys by name."""
        from hydra.utils import instantiate

        described = {"_target_": self.target, **self.arguments()}
        for name in unset_variables(described):
            raise InputError(f"{self.target} needs the environment variable {name}; set it")
        return instantiate(described, _partial_=True, _convert_="all")(*context)

    def identity(self) -> Json:
        return {"_target_": self.target, **self.arguments(for_id=True)}


class Attention(Component):
    heads: Count
    kv_heads: Count | None
    encoder_heads: Count | None = None
    decoder_heads: Count | None = None
    cross_heads: Count | None = None
    key_width: Count | None = None

    def heads_in(self, role: str) -> int:
        return int(getattr(self, f"{role}_heads") or self.heads)

    def identity(self) -> Json:
        roles = {f"{x}_heads": self.heads_in(x) for x in ROLES if self.heads_in(x) != self.heads}
        # With other counts about, null and the number of `heads` are different models.
        counts = {"heads": self.heads, "kv_heads": self.kv_heads or (None if roles else self.heads)}
        return (
            super().identity()
            | counts
            | roles
            | self.model_dump(include={"key_width"}, exclude_none=True)
        )


class Decoder(Component):
    validate_with: Component
    """The cheapest search that this decoder can do."""
    usual_blank_penalty: float = 0.0
    finetune: bool = False
    finetuning: FineTuning | None = None

    def identity(self) -> Json:
        return {**super().identity(), "validate_with": self.validate_with.identity()}


def own_components(tree: Any) -> Iterator[Json]:
    """Yield each mapping in a config, at any depth, whose `_target_` is no packaged class."""
    if isinstance(tree, dict):
        if "_target_" in tree and str(tree["_target_"]) not in BUILT_IN:
            yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for branch in tree:
            yield from own_components(branch)


def own_targets(tree: Any) -> Iterator[str]:
    return (str(component["_target_"]) for component in own_components(tree))
