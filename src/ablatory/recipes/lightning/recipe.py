"""Plans the fit of a user's LightningModule."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from ablatory.config.environment import nodes
from ablatory.config.overrides import Override
from ablatory.config.schema import SHARED_GROUPS, Config
from ablatory.config.signatures import check_keywords
from ablatory.config.sources import find_source, find_top, names_own_code
from ablatory.engine.planner import Run
from ablatory.engine.step import Accelerator, Resources, Step
from ablatory.errors import InputError, unknown
from ablatory.files import Json
from ablatory.recipes.lightning.step import PARTS, SPLIT, Fit, parts_of
from ablatory.recipes.own.base import OwnRecipe, cpu_if_no_driver
from ablatory.recipes.own.config import OwnComposer, OwnConfig, as_values

ACCELERATORS: dict[str, Accelerator] = {"cpu": "cpu", "gpu": "gpu", "cuda": "gpu"}
TRAINER = "pytorch_lightning.Trainer"


class LightningComposer(OwnComposer):
    drops_logger = True

    def settle(self, tree: Json) -> None:
        """Refuse a typed key that nothing reads. A user's own config may have any."""
        named = set(re.findall(r"\$\{(\w+)", json.dumps(tree)))
        for key in tree.keys() - {"seed", *PARTS, *SHARED_GROUPS, *named}:
            if not self.config_name:
                raise unknown("key", key, PARTS)


class LightningRecipe(OwnRecipe):
    OwnComposer = LightningComposer
    step_names = (Fit.name,)

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._is_own, self._has_source = cache(self._find), cache(self._find_source)
        self._check = cache(self._check_keys)

    @property
    def name(self) -> str:
        return "lightning"

    @property
    def stem(self) -> str:
        primary = self.config_name and self.config_name.removesuffix(".yaml")
        return "-".join(filter(None, [self.name, primary])).replace("/", "-")

    @property
    def flags(self) -> list[str]:
        return ["--lightning", *self.own_flags]

    def count_parameters(self, run: Run) -> int | None:
        """Build the module here. One that cannot be built yet, or builds itself later, has none."""
        from hydra.errors import InstantiationException
        from hydra.utils import instantiate

        with self.own_code.importable(), suppress(InstantiationException, AttributeError):
            module = instantiate(parts_of(run.config.variant())["model"])
            return sum(each.numel() for each in module.parameters()) or None
        return None

    def plan(self, config: OwnConfig) -> list[Step]:
        parts = parts_of(config.variant())
        if not isinstance(model := parts.get("model"), dict) or "_target_" not in model:
            raise InputError(
                "--lightning needs model._target_, the LightningModule's class; type it, "
                "or name your own config with --config-name"
            )
        own = []
        for where, component in _components(parts):
            if self._is_own(target := str(component["_target_"])):
                own.append(target)
            if where != "trainer" and self._has_source(target):
                self._check(target, json.dumps(component), where)
        self._check(TRAINER, json.dumps(parts["trainer"]), "trainer")
        fitted = {"_target_": model["_target_"], "config": as_values(parts)}
        fitted["with"] = [{"_target_": target} for target in sorted(set(own))]
        fitted |= {"depends": self.depends} if self.depends else {}
        settings = {"seed": config.seed, "lightning": fitted}
        return [self.step(Fit, config, settings, resources=self._asked(parts["trainer"], config))]

    def usual_objective(self, base: Sequence[Override]) -> str:
        """Search by the validation metric that chooses the best checkpoint."""
        monitored = _monitored(self.composer.compose(base))
        return next(iter(monitored), None) or super().usual_objective(base)

    def lower_is_better(self, metric: str, run: Run) -> bool | None:
        known = super().lower_is_better(metric, run)
        return _monitored(run.config).get(metric) if known is None else known

    def _check_keys(self, target: str, written: str, where: str) -> None:
        """The component comes as JSON, so that it is checked once for all runs that have it."""
        given = {key: x for key, x in json.loads(written).items() if not key.startswith("_")}
        check_keywords(target, given, where, 0, self.composer.import_roots)

    def _find_source(self, target: str) -> bool:
        """A library's class may be compiled, or made when it is imported."""
        with suppress(InputError):
            return bool(find_source(target, self.composer.import_roots))
        return False

    def _find(self, target: str) -> bool:
        """Say whether the class is the user's, and refuse one that cannot be found."""
        roots = self.composer.import_roots
        is_own = names_own_code(target, roots)
        if is_own or not find_top(target.partition(".")[0], roots):
            find_source(target, roots)
        return is_own

    def _asked(self, trainer: Json, config: OwnConfig) -> Resources:
        accelerator, devices = trainer.get("accelerator", "auto"), trainer.get("devices", 1)
        if accelerator != "auto" and accelerator not in ACCELERATORS:
            raise unknown("trainer.accelerator", str(accelerator), ["auto", *ACCELERATORS])
        # Runs share the machine, so "all" is one, and which devices is the launcher's to say.
        count = len(devices) if isinstance(devices, list) else devices
        count = count if isinstance(count, int) and count > 0 else 1
        is_typed = config.launcher.accelerator != "auto"
        wanted = config.launcher.accelerator if is_typed else ACCELERATORS.get(accelerator, "auto")
        key = "launcher.accelerator" if is_typed else "trainer.accelerator"
        return Resources(cpu_if_no_driver(wanted, config), count, trainer.get("num_nodes", 1), key)


def _monitored(config: Config) -> dict[str, bool]:
    """Return the validation metrics that checkpoints are chosen by, and whether lower is better."""
    return {
        SPLIT.sub("", name): each.get("mode", "min") == "min"
        for _, each in _components(parts_of(config.variant()))
        if str(each["_target_"]).endswith("Checkpoint")
        and re.search(r"(^|[_/.])val(id|idation)?($|[_/.])", name := str(each.get("monitor")))
    }


def _components(parts: Json) -> Iterator[tuple[str, Json]]:
    for place, node in nodes(parts):
        if isinstance(node, dict) and "_target_" in node:
            yield ".".join(map(str, place)), node


RECIPE = LightningRecipe
