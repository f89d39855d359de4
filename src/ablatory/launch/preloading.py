"""Imports what a step with a model needs."""

import gc
import importlib
from functools import cache

PRELOADED = ("ablatory.training.fit", "ablatory.pipeline.translator", "torch._dynamo", "sacrebleu")


@cache
def preload() -> None:
    """Modules live for ever, so the collector is kept from walking them, now and in any worker."""
    gc.disable()
    try:
        for module in PRELOADED:
            importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()
