"""Calls the function with its config."""

import pkgutil
import random
import sys

import numpy as np
from omegaconf import OmegaConf

from ablatory.config.schema import SHARED_GROUPS
from ablatory.engine.result import Result
from ablatory.engine.step import Context
from ablatory.engine.working_folder import own_working_folder
from ablatory.recipes.own.base import OwnStep


class Call(OwnStep):
    name = "call"
    preloads = ("omegaconf",)
    sources = ("recipes/function/step.py",)

    def call(self, context: Context) -> Result:
        with own_working_folder(context.work):
            return self._call(context)

    def _call(self, context: Context) -> Result:
        function = pkgutil.resolve_name(context.settings["function"]["_target_"])
        _seed_generators(context.seed)
        values = {key: x for key, x in context.config.tree().items() if key not in SHARED_GROUPS}
        config = OmegaConf.create(values, flags={"struct": True})
        return Result.of(function(config))


def _seed_generators(seed: int) -> None:
    """Seed the global generators, which forked workers would otherwise share."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
