"""Warnings of results that were reused, though other code or other libraries made them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ablatory.engine.planner import Run
from ablatory.engine.provenance import other_libraries
from ablatory.engine.result import Provenance, Result
from ablatory.engine.step import Step
from ablatory.engine.store import Circumstances, Store


def other_makers(step: Step, context: Circumstances) -> list[str]:
    """Name what made a step in that context, where something else would make it now."""
    code = ["other code"] if context.get("code", step.code) != step.code else []
    return code + other_libraries(step, context.get("libraries", {}))


def stale_steps(steps: Sequence[Step], store: Store) -> Iterator[str]:
    if steps:
        makers = (other_makers(x, made["context"]) for x in steps if (made := store.record(x.id)))
        kinds = ", ".join(dict.fromkeys(step.name for step in steps))
        yield (
            f"Reused {len(steps)} steps that {_listed(makers)} made ({kinds}); "
            "--fresh remakes them."
        )


def stale_runs(borrowed: Mapping[Run, Result]) -> Iterator[str]:
    """Warn of the results that a report supplies in place of runs."""
    makers = [_makers_of_run(run, x.provenance) for run, x in borrowed.items() if x.provenance]
    if count := sum(map(bool, makers)):
        yield f"Reused {count} runs from a report, which {_listed(makers)} made."


def _makers_of_run(run: Run, made: Provenance) -> list[str]:
    """A result keeps the code of each step, and the libraries of its training."""
    own = [step for name, step in run.named_steps.items() if name in made.code]
    contexts = (made.context | Circumstances(code=made.code[step.name]) for step in own)
    return [name for names in map(other_makers, own, contexts) for name in names]


def _listed(makers: Iterable[list[str]]) -> str:
    return " or ".join(dict.fromkeys(name for names in makers for name in names)) or "other code"
