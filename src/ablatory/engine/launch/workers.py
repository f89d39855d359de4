"""What the launcher asks of the place where steps run, and where each step stands."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from ablatory.engine.step import Step
from ablatory.engine.store import Failure
from ablatory.engine.worker import Task
from ablatory.measurement import Progress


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

    def admit(self, steps: Sequence[Step], more: int = 0) -> None:
        """Choose the workers for all unmade steps and `more` trainings, or refuse them."""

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


@dataclass
class StepStates:
    """Where each pending step stands."""

    waiting: list[Step] = field(default_factory=list)
    """The steps that have not started, each after its inputs."""
    running: list[Step] = field(default_factory=list)
    queued: set[Step] = field(default_factory=set)
    """Those of the running ones that a cluster has yet to start."""
    progress: dict[Step, Progress] = field(default_factory=dict)
    made: set[Step] = field(default_factory=set)
    made_elsewhere: set[Step] = field(default_factory=set)
    failed: dict[Step, Failure] = field(default_factory=dict)

    def unmade(self) -> set[Step]:
        return {*self.waiting, *self.running}

    def ready(self) -> list[Step]:
        unmade = self.unmade()
        return [step for step in self.waiting if unmade.isdisjoint(step.inputs)]

    def fail(self, step: Step, failure: Failure) -> None:
        """Record the failure, and drop what waits for the step."""
        self.failed[step] = failure
        lost = {step}
        for later in self.waiting:
            if not lost.isdisjoint(later.inputs):
                lost.add(later)
        self.waiting = [each for each in self.waiting if each not in lost]
