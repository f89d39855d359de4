"""What the launcher asks of the place where steps run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from ablatory.engine.step import Step
from ablatory.engine.worker import Task


class Ending(NamedTuple):
    step_id: str
    cause: str
    """What to say if the step is not made, and did not say why itself."""
    status: Literal["failed", "killed", "blocked"] = "failed"
    """A killed step may be started again. A blocked one is sound, but cannot run as things are."""
    log: Path | None = None
    """Where to look, if not in the step's own log."""


class Workers(Protocol):
    capacity: int
    """How many runs can train at a time."""

    def expect(self, steps: Sequence[Step]) -> None:
        """Get ready for steps that are still to start."""

    def precedence(self, step: Step) -> int:
        """Among ready steps, lower numbers start first."""

    def has_room(self, step: Step) -> bool: ...

    def is_queued(self, step: Step) -> bool:
        """Whether it has been started, and still waits for its turn."""

    def start(self, step: Step, task: Task) -> None: ...

    def stop(self, step: Step) -> None:
        """Have it save where it is, and end."""

    def wait(self, seconds: float) -> Ending | None:
        """A step that has ended, if one does in that time."""

    def close(self) -> None: ...
