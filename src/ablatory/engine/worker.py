"""Makes one step from a frozen description, in a process of its own for each rank."""

import gc
import os
import pkgutil
import re
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from ablatory.config.environment import concealed_in, references_in, restored, values_digest
from ablatory.config.schema import OpenConfig
from ablatory.engine import provenance
from ablatory.engine.own_inputs import OwnInputs
from ablatory.engine.result import RESULT, Cost, Provenance, Result, unspelt
from ablatory.engine.step import Context, Place, Step, StepSettings
from ablatory.engine.store import (
    FORMAT,
    Circumstances,
    StepRecord,
    Store,
    Work,
    read_if_whole,
    read_record,
    take_inventory,
)
from ablatory.errors import InputError, Restart, RunError, SetupError
from ablatory.files import Json, lack_of_room, write_json
from ablatory.machine.cpu import processor
from ablatory.machine.gpus import card_name
from ablatory.machine.memory import ADVICE, is_out_of_memory
from ablatory.measurement import FORMULAS
from ablatory.progress import within

POLL_SECONDS = 0.05
STATUSES: dict[type, str] = {SetupError: "blocked", Restart: "restarting"}
BETWEEN_RANKS = re.compile(r"^Dist(Backend|Network|Store)Error|\b(NCCL|gloo)\b")
LOST_RANK = re.compile(
    r"Connection (closed|reset)|Broken pipe|ncclRemoteError|remote process exited|was aborted"
    r"|Timed out waiting"
)
"""Any other error between ranks is one of their set-up, and would only come again."""


@dataclass(frozen=True)
class Task:
    """A step as a worker gets it: in plain values, so that it can travel as JSON."""

    home: str
    target: str
    """The step's class."""
    preloads: Sequence[str]
    accelerator: str
    id: str
    settings: Json
    config: Json
    """It and the settings are as they are written down, since a task may lie in the store."""
    inputs: dict[str, str]
    """Folders by role."""
    code: dict[str, str]
    own_code: str | None
    import_roots: list[str]
    stamp: str
    """What marks this making of the step."""
    replaces: str | None
    fresh: bool
    is_last: bool
    ranks: int
    threads: int = 1
    visible_gpus: list[str] | None = None
    """The GPUs' ids, for each rank of a node in turn. None leaves them to the cluster."""
    attempt: str = ""
    """Tells these ranks from those of any other start."""

    def is_made(self, store: Store) -> bool:
        made = store.record(self.id)
        return made is not None and made["stamp"] != self.replaces


def perform(task: Task, rank: int = 0) -> bool:
    """Make the step, and say whether it is in the store. If not, its work folder says why."""
    store = Store(task.home)
    work = store.work(task.id)
    if rank:
        return _follow(task, store, rank)
    with store.lock(task.id):
        if task.is_made(store):
            return True  # another process made it while this one waited
        return _attempt(task, work, lambda: _lead(task, store, work))


def warm_up(target: str) -> None:
    """Do once, before workers fork, what each would do first for a packaged step."""
    if target.startswith("ablatory."):
        kind = pkgutil.resolve_name(target)
        provenance.step_fingerprint(kind)
        provenance.libraries(kind)
        OpenConfig.model_rebuild()


def _lead(task: Task, store: Store, work: Work) -> None:
    kind = _step_class(task)
    context = _open_work(task, kind, work)
    write_json(work.context, context)
    if task.ranks > 1:
        write_json(_start_signal(task, work), context)
    store.publish(task.id, _record(task, kind, work, context))


def _follow(task: Task, store: Store, rank: int) -> bool:
    """Do a later rank's share. The launcher stops it if the leader fails."""
    work = store.work(task.id)
    while not (context := read_if_whole(_start_signal(task, work))):
        if task.is_made(store):
            return True
        time.sleep(POLL_SECONDS)
    if not _attempt(
        task, work, lambda: _make(task, _step_class(task), work, cast(Circumstances, context), rank)
    ):
        return False
    while not task.is_made(store):  # the leader may still be reading from this rank
        time.sleep(POLL_SECONDS)
    return True


def _start_signal(task: Task, work: Work) -> Path:
    return work.ranks / f"{task.attempt}.json"


def _attempt(task: Task, work: Work, action: Callable[[], object]) -> bool:
    try:
        work.folder.mkdir(parents=True, exist_ok=True)
        _log_to(work.log)
        action()
    except Exception as error:
        with suppress(OSError):  # the launcher then finds the disk full for itself
            _explain(error, work, task.config)
        return False
    return True


def _explain(error: Exception, work: Work, config: Json) -> None:
    if reason := lack_of_room(error):
        shutil.rmtree(work.output, ignore_errors=True)  # which makes room to say so
        status, logged = "blocked", reason
    elif isinstance(error, InputError | RunError):
        status = STATUSES.get(type(error), "failed")
        reason = logged = str(error)
    else:
        (status, reason), logged = _diagnose(error), traceback.format_exc()
    reason, logged = (concealed_in(text, config) for text in (reason, logged))
    if not work.failure.exists():  # the other ranks fail because the first one did
        work.record_failure(reason, status, status == "failed" and isinstance(error, InputError))
    print(logged.rstrip(), file=sys.stderr)


def _diagnose(error: Exception) -> tuple[str, str]:
    """Return the status and the reason for an error that a library or the user's code raised."""
    if str(error).startswith("Error locating target"):  # Hydra's, which hides the user's own
        while isinstance(cause := error.__cause__, Exception):
            error = cause
    text = f"{type(error).__name__}: {error}".strip()
    first, last = text.splitlines()[0], text.splitlines()[-1]
    if is_out_of_memory(error):
        return "failed", f"out of memory; {ADVICE}"
    if not BETWEEN_RANKS.search(first):
        return "failed", first
    if LOST_RANK.search(text):
        return "killed", first
    remedy = "check GLOO_SOCKET_IFNAME"
    if "NCCL" in text:
        remedy = "NCCL_DEBUG=INFO shows why; NCCL_SOCKET_IFNAME or NCCL_P2P_DISABLE=1 may mend it"
    return "blocked", f"the ranks cannot work together ({last}); {remedy}"


def _log_to(path: Path) -> None:
    with path.open("ab") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())


def _step_class(task: Task) -> type[Step]:
    sys.path[:] = [*filter(None, [task.own_code]), *sys.path, *task.import_roots]
    kind: type[Step] = pkgutil.resolve_name(task.target)
    return kind


def _open_work(task: Task, kind: type[Step], work: Work) -> Circumstances:
    """Clear the folder of all but what can be resumed, and return the context to go on in."""
    inputs = _input_digests(task)
    earlier = read_if_whole(work.context) if work.has_checkpoints else None
    if earlier and (earlier["inputs"] != inputs or (task.fresh and earlier["code"] != task.code)):
        earlier = None
    if earlier is None:
        shutil.rmtree(work.checkpoints, ignore_errors=True)
        shutil.rmtree(work.logged, ignore_errors=True)
    for folder in (work.output, work.ranks):
        shutil.rmtree(folder, ignore_errors=True)
    work.output.mkdir(parents=True)
    work.failure.unlink(missing_ok=True)
    work.progress.unlink(missing_ok=True)

    code = task.code | {"ablatory": provenance.step_fingerprint(kind)}  # a queue outlasts upgrades
    context = {"threads": task.threads, "code": code, "inputs": inputs, **(earlier or {})}
    for package, now in code.items():
        if not (before := context["code"].get(package, now)).endswith(now):
            context["code"][package] = f"{before}+{now}"  # resumed by other code
    machine = {"hardware": processor(), "libraries": provenance.libraries(kind)}
    context.pop("warning", None)  # it was of an earlier worker's machine
    return cast(Circumstances, context | machine | {"devices": task.ranks})


def _input_digests(task: Task) -> dict[str, str]:
    digests = {}
    for folder in map(Path, task.inputs.values()):
        if (record := read_record(folder)) is None:
            raise RunError(f"{folder} was removed while the run was waiting; ask for it again")
        digests[folder.name] = record["digest"]
    return digests


def _make(task: Task, kind: type[Step], work: Work, context: Circumstances, rank: int) -> Json:
    """Run the step, and return its summary."""
    _check_inputs(task, kind)
    accelerator = task.accelerator
    if task.visible_gpus is not None:
        accelerator = "gpu" if task.visible_gpus else "cpu"
    place = Place(rank, task.ranks, accelerator, work.ranks / task.attempt)
    inputs = {role: Path(folder) for role, folder in task.inputs.items()}
    settings, started = restored(task.settings), time.perf_counter()
    config: Any = StepSettings(settings) if kind.is_own() else OpenConfig.from_written(task.config)
    own_code = Path(task.own_code) if task.own_code else None
    given = Context(config, settings, inputs, work, place, context, own_code)
    if given.device == "cuda":
        context["hardware"] = card_name()
    with within(given), _exit_as_failure():
        made = kind(task.id, config, task.settings).run(given)
    if not rank:
        work.tidy_output([f"{RESULT}.json", f"{RESULT}.npz"] if isinstance(made, Result) else [])
    if not isinstance(made, Result):
        if task.is_last and not rank:
            raise RunError(f"{task.target} is a run's last step, so it must return a Result")
        return made or {}
    if made.provenance is None:
        made = _completed(made, kind, given, time.perf_counter() - started)
    if not rank:
        made.save(work.output / RESULT)
    return {split: made.figures()[split] for split in ("valid", "test")}


@contextmanager
def _exit_as_failure() -> Iterator[None]:
    """Keep what the user's code gave to `sys.exit`. Lightning answers signals with it too."""
    try:
        yield
    except SystemExit as ending:
        is_stop = ending.code == 128 + signal.SIGTERM or type(ending) is not SystemExit
        if is_stop or isinstance(ending.__context__, KeyboardInterrupt):
            raise
        raise RunError(f"the code exited with {ending.code!r}, and returned nothing") from None


def _upstream(folders: Iterable[Path]) -> list[StepRecord]:
    """Return the records of those steps and of all that they rest on, each once."""
    found, waiting = {}, list(folders)
    for folder in waiting:
        if folder.name not in found and (record := read_record(folder)):
            found[folder.name] = record
            waiting += [folder.with_name(each) for each in record["inputs"]]
    return list(found.values())


def _completed(result: Result, kind: type[Step], given: Context, seconds: float) -> Result:
    """Add the curve, cost and provenance that a step has left to the engine."""
    for name, each in {**result.valid_measurements, **result.measurements}.items():
        if each.formula not in FORMULAS.values():
            raise RunError(f"{name} has a formula of its own; give Measurement.of its values")
    records = _upstream(given.inputs.values())
    code = {each["id"].partition("-")[0]: each["context"]["code"] for each in records}
    context, curve = given.circumstances.copy(), result.curve or given.curve
    del context["inputs"]
    settings = [given.settings, *(each["settings"] for each in records)]
    seconds += sum(each["seconds"] for each in records)
    cost = Cost(seconds, int(curve[-1]["update"]) if curve else None)
    made = Provenance(context, code | {kind.name: context["code"]}, unspelt(settings))
    cost = replace(cost, **{key: x for key, x in asdict(result.cost).items() if x is not None})
    return replace(result, curve=curve, cost=cost, provenance=made)


def _check_inputs(task: Task, kind: type[Step]) -> None:
    """Refuse inputs other than those that the id names. Only code outside libraries is copied."""
    names = ", ".join(each.written for each in references_in(task.settings))
    if names and task.settings.get("environment") not in (None, values_digest(task.settings)):
        raise RunError(f"the worker's environment differs from the command's in {names}")
    loaded = filter(None, (read_record(Path(task.inputs[role])) for role in kind.builds_from))
    inputs = OwnInputs(task.import_roots, Path(task.home))
    planned = [task.settings, *(record["settings"] for record in loaded)]
    for name in (name for settings in planned for name in inputs.changed(restored(settings))):
        hint = ", or end that key in _out if the component writes it" * name.endswith(" names")
        raise RunError(f"{name} was changed while the run was waiting; ask for it again{hint}")


def _record(task: Task, kind: type[Step], work: Work, context: Circumstances) -> StepRecord:
    started = time.perf_counter()
    summary = _make(task, kind, work, context, rank=0)
    output, files = take_inventory(work.output)
    return {
        "format": FORMAT,
        "id": task.id,
        "version": kind.version,
        "settings": task.settings,
        "inputs": context.pop("inputs"),
        "digest": output,
        "files": files,
        "stamp": task.stamp,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": time.perf_counter() - started,
        "peak_mb": provenance.peak_megabytes(),
        "context": context,
        "summary": summary,
    }


def preload(modules: Iterable[str]) -> None:
    """Import them, and keep the collector from walking them, now and in any forked worker."""
    if lacking := [module for module in modules if module not in sys.modules]:
        gc.disable()
        try:
            for module in lacking:
                import_module(module)
        finally:
            gc.freeze()
            gc.enable()
