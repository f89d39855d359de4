"""Which of the planned steps must be made, and which can be reused."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

from ablatory.pipeline.integrity import find_damage, has_weights
from ablatory.pipeline.planner import Run, Step
from ablatory.pipeline.stale import other_makers
from ablatory.pipeline.steps import TRAININGS
from ablatory.pipeline.store import RECORD_FILE, Store


@dataclass(frozen=True)
class Agenda:
    pending: list[Step]
    """Each stands after its inputs."""
    reused: list[Step]
    other_code: list[Step]
    """Reused, though other code or other versions of libraries made them."""
    replaces: dict[str, str]
    """For a pending step that exists already, the stamp of the version that it will replace."""
    faults: dict[Step, str]
    """For a pending step that exists already, what it has lost."""


def make_agenda(
    runs: Sequence[Run], store: Store, fresh: bool, to_load: Collection[Run] = ()
) -> Agenda:
    """Scores are enough for a run, unless it is one of those `to_load` afterwards."""
    record = cache(store.record)
    needed: set[Step] = set()
    faults: dict[Step, str] = {}

    def by_other_code(step: Step) -> bool:
        made = record(step.id)
        return made is not None and bool(other_makers(step, made["context"]))

    @cache
    def outdated(step: Step) -> bool:
        """Whether the step, or something upstream, rests on an input that has been made anew."""
        if (fresh and by_other_code(step)) or any(map(outdated, step.inputs)):
            return True
        made = record(step.id)
        return made is not None and any(
            (current := record(each.id)) is not None
            and current["digest"] != made["inputs"].get(each.id)
            for each in step.inputs
        )

    @cache
    def fault(step: Step, is_read: bool) -> str | None:
        folder, made = store.folder(step.id), record(step.id)
        if made and not step.is_named_by(made["settings"]):
            return f"{folder / RECORD_FILE} does not have the settings that its id names"
        if made and is_read and step.kind in TRAININGS and not has_weights(folder):
            return f"the weights in {folder} have been removed"
        return find_damage(folder, thorough=is_read)

    def make(step: Step) -> None:
        if step not in needed:
            needed.add(step)
            for each in step.inputs:
                # Of a training, scoring reads the record alone.
                require(each, is_read=step.kind != "score" or each.kind not in TRAININGS)

    def check(step: Step, is_read: bool) -> None:
        if step not in needed and (found := fault(step, is_read)):
            faults[step] = found
            make(step)

    def require(step: Step, is_read: bool) -> None:
        check(step, is_read)
        if record(step.id) is None or outdated(step):
            make(step)

    steps = list(dict.fromkeys(step for run in runs for step in run.steps))
    for step in steps:
        check(step, is_read=False)
    for run in runs:
        for step in run.steps if run in to_load else run.steps[-1:]:
            require(step, is_read=True)
    # Removed weights may come back different, and one table must not mix old and new outputs.
    outputs = [step for step in steps if step.kind in ("decode", "score")]
    while stale := [x for x in outputs if x not in needed and not needed.isdisjoint(x.inputs)]:
        for step in stale:
            make(step)
    pending = [step for step in steps if step in needed]
    reused = [step for step in steps if step not in needed]
    replaces = {step.id: made["stamp"] for step in pending if (made := record(step.id))}
    return Agenda(pending, reused, list(filter(by_other_code, reused)), replaces, faults)
