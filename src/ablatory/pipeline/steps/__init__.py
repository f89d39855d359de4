"""Each kind of step is a module: what decides its output, and how to make it.

A module imports torch only inside `make`.
"""

from typing import Protocol

from ablatory.config.schema import RunConfig
from ablatory.files import Json
from ablatory.pipeline.steps import align, decode, distil, finetune, prepare, score, train
from ablatory.pipeline.steps.job import Job, Request


class Kind(Protocol):
    VERSION: int
    """Raise it when a fix changes the step's output."""
    CODE: tuple[str, ...]
    """The parts of this package that do the step's work."""
    LIBRARIES: tuple[str, ...]
    """The libraries whose versions may change its output."""
    USES_TORCH: bool

    def inputs(self, config: RunConfig) -> dict[str, str] | None:
        """Which of the run's steps plays each role in this one; None if it has no such step."""

    def settings(self, request: Request) -> Json:
        """All that decides the output, apart from the inputs."""

    def make(self, job: Job) -> Json:
        """Write the output, and return a summary of it."""


KINDS: dict[str, Kind] = {
    "prepare": prepare,
    "distil": distil,
    "align": align,
    "train": train,
    "finetune": finetune,
    "decode": decode,
    "score": score,
}
"""In the order in which a run takes them."""

TRAININGS = ("train", "finetune")
