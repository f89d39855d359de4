"""From overrides to a run's steps and their ids."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from pydantic_core import PydanticSerializationError, to_jsonable_python

from ablatory.config.components import own_targets
from ablatory.config.compose import Composer
from ablatory.config.overrides import Override
from ablatory.config.schema import Config
from ablatory.engine.own_code import OwnCode
from ablatory.engine.own_inputs import OwnInputs
from ablatory.engine.provenance import step_fingerprint
from ablatory.engine.runs import StoredRun
from ablatory.engine.step import Resources, Step
from ablatory.engine.store import StepRecord, Store
from ablatory.errors import InputError
from ablatory.files import Json

Lineage = dict[tuple[str, ...], Any]
"""A step's settings and those of all before it, by the steps that lead there and then the key."""


@dataclass(frozen=True, eq=False)
class Run:
    config: Config
    overrides: list[Override]
    named_steps: dict[str, Step]
    """Inputs come first, and the last one gives the result."""
    notes: Sequence[str] = ()
    """What planning it warned of."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """What to call the steps that are not its alone, by name. `{}` stands for the run."""
    is_fixed: bool = field(default=False, kw_only=True)
    """Whether it owes nothing to chance, so that one run stands for all seeds."""

    @property
    def steps(self) -> list[Step]:
        return list(self.named_steps.values())

    @property
    def id(self) -> str:
        return "r" + self.steps[-1].id.partition("-")[2]

    @property
    def main_step(self) -> Step:
        """The step whose progress is the run's."""
        own = (x for name, x in self.named_steps.items() if x.trains and name not in self.labels)
        return next(own, self.steps[-1])

    @property
    def trainings(self) -> list[str]:
        """The ids of the trainings that it rests on, other runs' among them."""
        outside = [folder.name for step in self.steps for folder in step.outside.values()]
        return list(dict.fromkeys([*(step.id for step in self.steps if step.trains), *outside]))


class Planner:
    """The part of a recipe that the engine asks. One serves one command."""

    Config: ClassVar[type[Config]] = Config
    Stored: ClassVar[type[StoredRun]] = StoredRun
    step_names: ClassVar[Sequence[str] | None] = None
    """The names that `launcher.steps` may have; None allows any."""
    digests: ClassVar[Mapping[str, str]] = {}
    """What to call the settings that are digests, when a dry run says why nothing is reused."""

    def __init__(self, config_dirs: Sequence[str] = (), store: Store | None = None) -> None:
        self.config_dirs, self.store = config_dirs, store or Store()
        self.composer = self.make_composer()
        roots = self.composer.import_roots
        self.own_code = code = OwnCode(roots)
        self.own_inputs = OwnInputs(roots, self.store.home, code.module, code.copies)
        self._steps: dict[str, Step] = {}

    @property
    def name(self) -> str:
        """What stored runs and reports call the recipe."""
        return f"{type(self).__module__}.{type(self).__qualname__}"

    @property
    def flags(self) -> list[str]:
        """What chooses the recipe on the command line."""
        return ["--recipe", self.name]

    def make_composer(self) -> Composer[Any]:
        return Composer(self.Config, self.config_dirs)

    def plan(self, config: Any) -> Sequence[Step]:
        """Return a run's steps, each after its inputs. `self.step` makes them."""
        raise InputError(f"the recipe {self.name} needs a method `plan`")

    def plan_run(
        self, overrides: Sequence[Override], shared: Sequence[Override] | None = None
    ) -> Run:
        """Plan the run that the overrides ask for. `shared` are those of its whole study."""
        steps = self.plan(config := self.composer.compose(overrides))
        named = {step.name: step for step in steps}
        in_order = all(set(step.inputs) <= set(steps[:at]) for at, step in enumerate(steps))
        if not (steps and in_order and len(named) == len(steps)):
            raise InputError(
                f"{self.name} must plan steps of different names, each after its inputs"
            )
        for step in steps[:-1]:
            if not any(step in later.inputs for later in steps):
                raise InputError(
                    f"{self.name} plans '{step.name}', which would never run; make it an input "
                    "of a later step"
                )
        return Run(config, list(overrides), named)

    def step(
        self,
        kind: type[Step],
        config: Any,
        settings: Json,
        inputs: Mapping[str, Step] | None = None,
        resources: Resources | None = None,
        outside: Mapping[str, Path] | None = None,
    ) -> Step:
        """Plan a step. Runs that plan it with the same settings and inputs share it.

        `settings` are all that it can read of the config. The files that they name count by their
        content, and so does the code of a step of your own. `inputs` maps roles to earlier steps.
        """
        if not re.fullmatch("[a-z_]+", getattr(kind, "name", "")):
            raise InputError(f"{kind.target()} needs a `name` of lower-case letters")
        if kind.is_own():
            try:
                settings = {"_target_": kind.target(), **to_jsonable_python(settings)}
            except PydanticSerializationError as error:
                raise InputError(
                    f"the settings of '{kind.name}' cannot be stored: {error}"
                ) from None
        code = self.own_code.packages(own_targets(settings)) | {"ablatory": step_fingerprint(kind)}
        settings = settings | self.own_inputs.of(settings)
        settings = self._as_first_stored(kind, settings, (inputs := inputs or {}), code)
        step_id = kind.id_for(settings, inputs.values())
        step = kind(
            step_id, config, config.conceal(settings), inputs, outside or {}, resources, code
        )
        return self._steps.setdefault(step_id, step)

    def _as_first_stored(
        self, kind: type[Step], settings: Json, inputs: Mapping[str, Step], code: dict[str, str]
    ) -> Json:
        """Return the settings under which the first release stored this very step, if it did.

        Its ids left out what a component imports, but its records have the package's fingerprint.
        """
        if "own_imports" not in settings:
            return settings
        earlier = {key: value for key, value in settings.items() if key != "own_imports"}
        record = self.store.record(kind.id_for(earlier, inputs.values()))
        if record is None or kind.id_for(settings, inputs.values()) in self.store:
            return settings
        then = record["context"]["code"]
        is_same = all(then.get(x) == now for x, now in code.items() if x != "ablatory")
        covered = {x for each in own_targets(settings) for x in self.own_code.covered_imports(each)}
        return earlier if is_same and covered >= settings["own_imports"].keys() else settings

    def relative_cost(
        self, step: Step, record: StepRecord, ours: Lineage, theirs: Lineage
    ) -> tuple[float, float] | None:
        """Return how many times a stored step's time and space a planned one takes, if known."""
        return 1.0, 1.0

    def samples(self, run: Run) -> list[list[str]]:
        """Return a table of a finished run's outputs for W&B, with its header, or nothing."""
        return []
