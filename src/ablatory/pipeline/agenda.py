"""Which of the planned steps must be made, and which can be reused."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from ablatory.pipeline.planner import Run, Step
from ablatory.pipeline.store import Store


@dataclass(frozen=True)
class Agenda:
    pending: list[Step]
    """Each stands after its inputs."""
    reused: list[Step]
    other_code: list[Step]
    """Reused, though other code made them."""
    replaces: dict[str, str]
    """For a pending step that exists already, the stamp of the version that it will replace."""


def make_agenda(runs: Sequence[Run], store: Store, fresh: bool) -> Agenda:
    record = cache(store.record)

    def by_other_code(step: Step) -> bool:
        made = record(step.id)
        return made is not None and made["context"]["code"] != step.code

    @cache
    def outdated(step: Step) -> bool:
        """Whether the step, or something upstream, rests on an input that has been made anew."""
        if (fresh and by_other_code(step)) or any(map(outdated, step.inputs)):
            return True
        made = record(step.id)
        return made is not None and any(
            (current := record(each.id)) is not None
            and current["digest"] != made["inputs"][each.id]
            for each in step.inputs
        )

    needed: set[Step] = set()

    def require(step: Step, even_if_stored: bool = False) -> None:
        if step not in needed and (even_if_stored or record(step.id) is None or outdated(step)):
            needed.add(step)
            for each in step.inputs:
                require(each)

    for run in runs:
        require(run.steps[-1])
    steps = list(dict.fromkeys(step for run in runs for step in run.steps))
    for step in steps:
        # Removed weights may come back different, and one table must not mix old and new outputs.
        if step.kind in ("decode", "score") and not needed.isdisjoint(step.inputs):
            require(step, even_if_stored=True)
    pending = [step for step in steps if step in needed]
    reused = [step for step in steps if step not in needed]
    replaces = {step.id: made["stamp"] for step in pending if (made := record(step.id))}
    return Agenda(pending, reused, list(filter(by_other_code, reused)), replaces)
