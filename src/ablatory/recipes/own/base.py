"""A run of one step, which is the user's own code."""

import faulthandler
import os
import sys
import threading
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from ablatory.engine.result import Result
from ablatory.engine.step import Accelerator, Context, Resources, Step
from ablatory.errors import InputError
from ablatory.machine.gpus import has_driver
from ablatory.recipes.own.config import OwnComposer, OwnConfig
from ablatory.reports.paths import relative
from ablatory.studies.recipe import Recipe

SECONDS_OF_GRACE = 10


class OwnRecipe(Recipe):
    OwnComposer: ClassVar[type[OwnComposer]] = OwnComposer

    def __init__(
        self, config_dirs: Sequence[str], config_name: str | None, depends: Sequence[str]
    ) -> None:
        self.config_name, self.depends = config_name, list(depends)
        super().__init__(config_dirs)
        for path in depends:
            if not self.own_inputs.contents(None, "depends", path):
                raise InputError(f"depends: {path} names no file, or a folder that holds the store")

    @property
    def own_flags(self) -> list[str]:
        named = ["--config-name", self.config_name] if self.config_name else []
        return [*named, *(word for x in self.depends for word in ("--depends", relative(x)))]

    def make_composer(self) -> Any:
        return self.OwnComposer(self.config_dirs, self.config_name)

    def resources(self, config: OwnConfig) -> Resources:
        return Resources(
            cpu_if_no_driver(config.launcher.accelerator, config), chosen_by="launcher.accelerator"
        )


def cpu_if_no_driver(accelerator: Accelerator, config: OwnConfig) -> Accelerator:
    """Spare the seconds of asking torch, on a machine that has no GPU's driver."""
    is_plain = accelerator == "auto" and config.launcher.kind == "local" and not has_driver()
    return "cpu" if is_plain else accelerator


class OwnStep(Step):
    trains = True

    def run(self, context: Context) -> Result | None:
        threads = str(context.circumstances["threads"])
        os.environ.update(OMP_NUM_THREADS=threads, MKL_NUM_THREADS=threads)
        with _time_limit(context):
            return self.call(context)

    @abstractmethod
    def call(self, context: Context) -> Result | None:
        """Run the user's code. Only the first rank returns the result."""


@contextmanager
def _time_limit(context: Context) -> Iterator[None]:
    """End the worker at the limit. An exception would not do, since the code may catch it."""
    if not (seconds := getattr(context.config.launcher, "time_limit", None)):
        yield
        return

    def give_up() -> None:
        context.work.record_failure(f"it ran past launcher.time_limit={seconds:g} seconds")
        faulthandler.dump_traceback(sys.stderr.fileno())
        os._exit(1)

    timer = threading.Timer(seconds, give_up)
    timer.start()
    # Compiled code that hangs while it holds the GIL keeps the timer from running.
    faulthandler.dump_traceback_later(seconds + SECONDS_OF_GRACE, exit=True)
    try:
        yield
    finally:
        timer.cancel()
        faulthandler.cancel_dump_traceback_later()
