from dataclasses import dataclass, field

from ablatory.engine.step import Step
from ablatory.engine.store import Failure
from ablatory.measurement import Progress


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
