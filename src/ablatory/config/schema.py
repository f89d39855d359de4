"""The keys that the runs of every recipe have."""

import re
from collections.abc import Sequence
from math import isfinite
from typing import Any, Literal, Self

from pydantic import ConfigDict, PrivateAttr

from ablatory.config.environment import (
    Reference,
    concealed,
    concealed_by_key,
    references_in,
    restored,
    values_digest,
)
from ablatory.config.settings import (
    Count,
    Positive,
    Seed,
    Settings,
    validate,
)
from ablatory.config.tree import map_values
from ablatory.errors import InputError
from ablatory.files import Json

SbatchOptions = dict[str, str | int | float | bool | None]


class Launcher(Settings):
    """Where steps run. Each kind's YAML file has only the keys that apply to it."""

    kind: Literal["local", "slurm"] = "local"
    workers: Count | None
    threads: Count | None
    sbatch: SbatchOptions = {}
    steps: dict[str, SbatchOptions] = {}
    setup: list[str] = []
    warning_seconds: Count = 90
    poll_seconds: Positive = 10.0


class Logger(Settings):
    mode: Literal["auto", "online", "offline", "disabled"]
    project: str | None
    entity: str | None
    samples: bool | Literal["auto"] = "auto"


SHARED_GROUPS = ("launcher", "logger")
"""The groups that hold for a whole study, and change none of its runs."""


class Config(Settings):
    """What every run has. A recipe adds its own keys in a subclass.

    class Fit(Config):
        rate: float = 0.1
    """

    seed: Seed
    launcher: Launcher
    logger: Logger
    _references: Sequence[Reference] = PrivateAttr(())

    @classmethod
    def from_written(cls, tree: Json) -> Self:
        """Read a config as `written` gives it. A reference stays if its variable is not set."""
        references = references_in(tree)
        return validate(cls, restored(tree) if references else tree).taking(references)

    def taking(self, references: Sequence[Reference]) -> Self:
        """Note which of its values came from the environment, and return the config."""
        self._references = references
        return self

    def tree(self) -> Json:
        """Return its values, which may hold secrets."""
        return self.model_dump(mode="json", exclude_unset=True)

    def written(self) -> Json:
        """Return the config to store or show, with references for values from the environment."""
        return concealed(self.tree(), self._references) if self._references else self.tree()

    def conceal(self, settings: Json) -> Json:
        """Return a step's settings as they are stored: with references, and a digest of values."""
        written = concealed_by_key(settings, self._references)
        if written == settings:
            return settings
        if "environment" in settings:
            raise InputError("beside values from ${oc.env:…}, rename the setting `environment`")
        return written | {"environment": values_digest(written)}

    def variant(self) -> Json:
        """Return what the seeds of one row of a table share."""
        return {key: x for key, x in self.tree().items() if key not in ("seed", *SHARED_GROUPS)}


class OpenLauncher(Launcher):
    model_config = ConfigDict(extra="allow")


class OpenConfig(Config):
    """The config of any recipe, with further keys that nothing checks."""

    model_config = ConfigDict(extra="allow", ser_json_inf_nan="constants")
    launcher: OpenLauncher

    @classmethod
    def from_written(cls, tree: Json) -> Self:
        return super().from_written(map_values(tree, _as_number))

    def written(self) -> Json:
        return map_values(super().written(), _as_json)

    def conceal(self, settings: Json) -> Json:
        return map_values(super().conceal(settings), _as_json)


def _as_json(value: Any) -> Any:
    """JSON has no infinity or NaN, so they are stored as OmegaConf would read them."""
    return f"${{oc.decode:{value}}}" if type(value) is float and not isfinite(value) else value


def _as_number(value: Any) -> Any:
    found = isinstance(value, str) and re.fullmatch(r"\$\{oc\.decode:(-?inf|nan)\}", value)
    return float(found[1]) if found else value
