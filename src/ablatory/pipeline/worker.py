"""Makes one step from a frozen description, in a process of its own for each rank."""

import os
import re
import shutil
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from ablatory.config.schema import RunConfig
from ablatory.config.settings import validate
from ablatory.errors import InputError, RunError
from ablatory.files import Json, digest, file_sha256, read_json_if_present, write_json
from ablatory.pipeline import provenance
from ablatory.pipeline.steps import KINDS
from ablatory.pipeline.steps.job import Job, Place
from ablatory.pipeline.store import FORMAT, RECORD_FILE, Store, Work

POLL_SECONDS = 0.05
LOST_RANK = re.compile(r"^Dist(Backend|Network)Error|gloo.*(Connection (closed|reset)|Broken pipe)")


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
    own_code: str | None
    import_roots: list[str]
    stamp: str
    """What marks this making of the step."""
    replaces: str | None
    fresh: bool
    ranks: int
    threads: int = 1
    gpus: list[int] = field(default_factory=list)
    """For each rank of a node in turn."""
    attempt: str = ""
    """Tells these ranks from those of any other start."""

    def is_made(self, store: Store) -> bool:
        made = store.record(self.id)
        return made is not None and made["stamp"] != self.replaces


def perform(task: Task, rank: int = 0) -> bool:
    """Whether the step is now in the store. If not, its work folder says why."""
    store = Store(task.home)
    work = store.work(task.id)
    if rank:
        return _follow(task, store, rank)
    with store.lock(task.id):
        if task.is_made(store):
            return True  # another process made it while this one waited
        context = _open_work(task, work)
        if task.ranks > 1:
            write_json(_call_to_work(task, work), context)
        return _attempt(work, lambda: store.publish(task.id, _record(task, work, context)))


def _follow(task: Task, store: Store, rank: int) -> bool:
    """The launcher stops this rank if the leader fails."""
    work = store.work(task.id)
    while not (context := read_json_if_present(_call_to_work(task, work))):
        if task.is_made(store):
            return True
        time.sleep(POLL_SECONDS)
    if not _attempt(work, lambda: _make(task, work, context, rank)):
        return False
    while not task.is_made(store):  # the leader may still be reading from this rank
        time.sleep(POLL_SECONDS)
    return True


def _call_to_work(task: Task, work: Work) -> Path:
    return work.ranks / f"{task.attempt}.json"


def _attempt(work: Work, action: Callable[[], object]) -> bool:
    _log_to(work.log)
    try:
        action()
    except (InputError, RunError) as error:
        print(error, file=sys.stderr)
        reason, bad_input = str(error), isinstance(error, InputError)
    except Exception as error:
        traceback.print_exc()
        reason, bad_input = f"{type(error).__name__}: {error}".splitlines()[0], False
    else:
        return True
    if not work.failure.exists():  # the other ranks fail because the first one did
        work.record_failure(reason, "killed" if LOST_RANK.search(reason) else "failed", bad_input)
    return False


def _log_to(path: Path) -> None:
    with path.open("ab") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())


def _open_work(task: Task, work: Work) -> Json:
    """Clear the folder of all but what can be resumed, and return the context to go on in."""
    inputs = _input_digests(task)
    earlier = read_json_if_present(work.context) if _has_resumable(work) else None
    if earlier and (earlier["inputs"] != inputs or (task.fresh and earlier["code"] != task.code)):
        earlier = None
    if earlier is None:
        shutil.rmtree(work.checkpoints, ignore_errors=True)
    for folder in (work.output, work.ranks):
        shutil.rmtree(folder, ignore_errors=True)
    work.output.mkdir(parents=True)
    work.failure.unlink(missing_ok=True)
    work.progress.unlink(missing_ok=True)

    context = {"threads": task.threads, "code": task.code, "inputs": inputs, **(earlier or {})}
    for package, now in task.code.items():
        if not (before := context["code"].get(package, now)).endswith(now):
            context["code"][package] = f"{before}+{now}"  # resumed by other code
    machine = {"hardware": provenance.processor(), "libraries": provenance.libraries()}
    return context | machine | {"devices": task.ranks}


def _has_resumable(work: Work) -> bool:
    return any(file.suffix in (".pt", ".shard") for file in work.checkpoints.glob("*"))


def _input_digests(task: Task) -> dict[str, str]:
    folders = [Path(folder) for folder in task.inputs.values()]
    return {at.name: read_json_if_present(at / RECORD_FILE)["digest"] for at in folders}


def _make(task: Task, work: Work, context: Json, rank: int) -> Json:
    sys.path[:] = [*filter(None, [task.own_code]), *sys.path, *task.import_roots]
    planned = task.settings.get("own_modules", {})
    for target, found in provenance.own_modules(planned, task.import_roots).items():
        if found != planned[target]:  # an installed package is not copied
            raise RunError(f"{target} was changed while the run was waiting; ask for it again")

    config = validate(RunConfig, task.config)
    local = rank % config.trainer.devices
    gpu = task.gpus[local] if task.gpus else local
    place = Place(rank, task.ranks, gpu, work.ranks / task.attempt)
    inputs = {role: Path(folder) for role, folder in task.inputs.items()}
    return KINDS[task.kind].make(Job(config, task.settings, inputs, work, place, context))


def _record(task: Task, work: Work, context: Json) -> Json:
    started = time.perf_counter()
    summary = _make(task, work, context, rank=0)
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
