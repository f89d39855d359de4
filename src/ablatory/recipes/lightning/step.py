"""The step that fits a LightningModule, and the parts of a config that it reads."""

import re
from importlib.util import find_spec

from ablatory.engine.result import Result
from ablatory.engine.step import Context
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.recipes.own.base import OwnStep

PARTS = ("model", "data", "datamodule", "trainer", "callbacks", "ckpt_path", "train", "test")
SPLIT = re.compile(r"^(val|valid|validation|test)[_/.]|[_/.](val|valid|validation|test)$|_epoch$")
"""What a logged name has beside the metric's own."""


class Fit(OwnStep):
    name = "fit"
    holds_weights = True
    preloads = (
        *(["lightning.pytorch"] if find_spec("lightning") else []),
        "pytorch_lightning",
        "hydra.utils",
        "ablatory.recipes.lightning.fitting",
    )
    sources = (
        "recipes/lightning/fitting.py",
        "recipes/lightning/hooks.py",
        "recipes/lightning/step.py",
        "training/environment.py",
    )
    libraries = ("torch", "pytorch-lightning")

    def call(self, context: Context) -> Result | None:
        from ablatory.recipes.lightning.fitting import fit  # only a worker imports torch

        return fit(parts_of(context.config.variant()), context)


def parts_of(tree: Json) -> Json:
    """Return what a fit reads of a config, without the folders that the store replaces."""
    parts = {key: tree[key] for key in PARTS if tree.get(key) is not None}
    if not isinstance(trainer := parts.get("trainer", {}), dict):
        raise InputError(f"trainer={trainer} is no file of your config's; set trainer.KEY=VALUE")
    listed = parts.get("callbacks", {})
    callbacks = listed.values() if isinstance(listed, dict) else listed
    return parts | {
        "trainer": {x: y for x, y in trainer.items() if x not in ("default_root_dir", "logger")},
        "callbacks": [
            {key: x for key, x in each.items() if key != "dirpath"}
            for each in callbacks
            if isinstance(each, dict) and "_target_" in each
        ],
    }
