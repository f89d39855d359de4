"""Warnings of results that were reused, though other code or other libraries made them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ablatory.files import Json
from ablatory.pipeline.planner import Run, Step
from ablatory.pipeline.provenance import other_libraries
from ablatory.pipeline.record import Record
from ablatory.pipeline.store import Store


def other_makers(step: Step, context: Json) -> list[str]:
    """Name what made a step in that context, where something else would make it now."""
    code = ["other code"] if context.get("code", step.code) != step.code else []
    return code + other_libraries(step.kind, context.get("libraries", {}))


def stale_steps(steps: Sequence[Step], store: Store) -> Iterator[str]:
    if steps:
        makers = (other_makers(x, (store.record(x.id) or {}).get("context", {})) for x in steps)
        kinds = ", ".join(dict.fromkeys(step.kind for step in steps))
        yield (
            f"Reused {len(steps)} steps that {_listed(makers)} made ({kinds}); "
            "--fresh remakes them."
        )


def stale_runs(borrowed: Mapping[Run, Record]) -> Iterator[str]:
    """`borrowed` has the records that a report supplies in place of runs."""
    makers = [_makers_of_run(run, record.run) for run, record in borrowed.items()]
    if count := sum(map(bool, makers)):
        yield f"Reused {count} runs from a report, which {_listed(makers)} made."


def _makers_of_run(run: Run, made: Json) -> list[str]:
    """A record keeps the code of each step, and the libraries of its training."""
    own = [step for name, step in run.named_steps.items() if name in made["code"]]
    contexts = (made["context"] | {"code": made["code"][step.kind]} for step in own)
    return [name for names in map(other_makers, own, contexts) for name in names]


def _listed(makers: Iterable[list[str]]) -> str:
    return " or ".join(dict.fromkeys(name for names in makers for name in names)) or "other code"
