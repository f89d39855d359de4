"""Makes one step, in a process of its own, from a frozen description."""

import os
import shutil
import sys
import time
import traceback
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ablatory.config.schema import RunConfig
from ablatory.config.settings import validate
from ablatory.errors import InputError, RunError
from ablatory.files import Json, digest, file_sha256, read_json_if_present, write_json
from ablatory.pipeline import provenance
from ablatory.pipeline.steps import KINDS
from ablatory.pipeline.steps.job import Job
from ablatory.pipeline.store import FORMAT, RECORD_FILE, Store, Work


@dataclass(frozen=True)
class Task:
    """Plain values only, so that it can travel as JSON."""

    home: str
    kind: str
    id: str
    settings: Json
    config: Json
    inputs: dict[str, str]
    """Folders by role."""
    code: dict[str, str]
    import_roots: list[str]
    stamp: str
    """What marks this making of the step."""
    replaces: str | None
    fresh: bool
    threads: int
    slot: int


def perform(task: Task) -> bool:
    """Whether the step is now in the store. If not, its work folder says why."""
    store = Store(task.home)
    with store.lock(task.id):
        made = store.record(task.id)
        if made and made["stamp"] != task.replaces:
            return True  # another process made it while this one waited
        work = store.work(task.id)
        context = _open_work(task, work)
        _log_to(work.log)
        try:
            store.publish(task.id, _make(task, work, context))
        except (InputError, RunError) as error:
            print(error, file=sys.stderr)
            record_failure(work, str(error), bad_input=isinstance(error, InputError))
        except Exception as error:
            traceback.print_exc()
            record_failure(work, f"{type(error).__name__}: {error}".splitlines()[0])
        else:
            return True
        return False


def record_failure(work: Work, reason: str, bad_input: bool = False) -> None:
    write_json(work.failure, {"reason": reason, "bad_input": bad_input, "log": str(work.log)})


def _log_to(path: Path) -> None:
    with path.open("ab") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())


def _open_work(task: Task, work: Work) -> Json:
    """Clear the folder of all but what can be resumed, and return the context to go on in."""
    inputs = _input_digests(task)
    earlier = read_json_if_present(work.context) if any(work.checkpoints.glob("*.pt")) else None
    if earlier and (earlier["inputs"] != inputs or (task.fresh and earlier["code"] != task.code)):
        earlier = None
    if earlier is None:
        shutil.rmtree(work.checkpoints, ignore_errors=True)
    shutil.rmtree(work.output, ignore_errors=True)
    work.output.mkdir(parents=True)
    work.failure.unlink(missing_ok=True)
    work.progress.unlink(missing_ok=True)

    context = {"threads": task.threads, "code": task.code, "inputs": inputs, **(earlier or {})}
    for package, now in task.code.items():
        if not (before := context["code"].get(package, now)).endswith(now):
            context["code"][package] = f"{before}+{now}"  # resumed by other code
    return context | {"hardware": provenance.processor(), "libraries": provenance.libraries()}


def _input_digests(task: Task) -> dict[str, str]:
    folders = [Path(folder) for folder in task.inputs.values()]
    return {at.name: read_json_if_present(at / RECORD_FILE)["digest"] for at in folders}


def _make(task: Task, work: Work, context: Json) -> Json:
    started = time.perf_counter()
    sys.path.extend(task.import_roots)
    planned = task.settings.get("own_modules", {})
    for target, found in provenance.own_modules(planned, task.import_roots).items():
        if found != planned[target]:
            raise RunError(f"{target} was edited while the run was waiting; ask for it again")

    inputs = {role: Path(folder) for role, folder in task.inputs.items()}
    job = Job(validate(RunConfig, task.config), task.settings, inputs, work, task.slot, context)
    summary = KINDS[task.kind].make(job)
    return {
        "format": FORMAT,
        "id": task.id,
        "version": KINDS[task.kind].VERSION,
        "settings": task.settings,
        "inputs": context.pop("inputs"),
        "digest": digest({file.name: file_sha256(file) for file in work.output.iterdir()}),
        "stamp": task.stamp,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": time.perf_counter() - started,
        "peak_mb": provenance.peak_megabytes(),
        "context": context,
        "summary": summary,
    }
