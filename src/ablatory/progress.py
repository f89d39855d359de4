"""How a user's code reaches the run that it is a part of."""

import json
import operator
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, SupportsFloat

if TYPE_CHECKING:
    from ablatory.engine.step import Context

PROGRESS_FILE = "ABLATORY_PROGRESS"
"""The variable that names the file to which a script adds its progress, in lines of JSON."""

_running: list["Context"] = []


def log(step: int, **metrics: SupportsFloat) -> None:
    """Report the metrics at that step or epoch. Outside a run it does nothing.

    ablatory.log(epoch, train_loss=0.31, valid_accuracy=0.9)
    """
    for each in _running:
        each.log(step, **metrics)
    if not _running and (file := os.environ.get(PROGRESS_FILE)):
        point = {name: float(x) for name, x in metrics.items()} | {"step": operator.index(step)}
        with open(file, "a") as lines:
            lines.write(json.dumps(point) + "\n")


def context() -> "Context | None":
    """Return the running step's folders and device, or None outside a run."""
    return next(iter(_running), None)


@contextmanager
def within(running: "Context") -> Iterator[None]:
    _running.append(running)
    try:
        yield
    finally:
        _running.pop()
