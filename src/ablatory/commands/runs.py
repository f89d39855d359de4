"""`runs`, with `show`, `diff`, `logs`, `cancel`, `prune` and `trust`."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ablatory.config.tree import flatten
from ablatory.engine import trust
from ablatory.engine.launch.slurm import queue
from ablatory.engine.prune import Pruning, Scope, Waste, remove
from ablatory.engine.runs import StoredRun, all_runs, find_run
from ablatory.engine.store import Store
from ablatory.errors import InputError, RunError, unknown
from ablatory.files import Json
from ablatory.notices import say

RUNS_TAKEN = {"list": 0, "show": 1, "diff": 2, "logs": 1, "cancel": 1, "prune": 0, "trust": 1}


def runs(
    action: str = "list",
    *names: str | Path,
    dry_run: bool = False,
    weights: bool = False,
    unfinished: bool = False,
    confirm: Callable[[Json], bool] = lambda _: True,
) -> Json:
    """`runs()`, `runs("prune")`, `runs("diff", RUN, RUN)`, or another action on one RUN.

    Before `prune` removes anything, `confirm` is given what a dry run would return.
    """
    if action not in RUNS_TAKEN:
        raise unknown("action for `runs`", action, RUNS_TAKEN)
    if len(names) != RUNS_TAKEN[action]:
        raise InputError(f"write: runs {action}{' RUN' * RUNS_TAKEN[action]}")
    if (weights or unfinished) and action != "prune":
        raise InputError(f"--{'weights' if weights else 'unfinished'} is for `runs prune`")
    store = Store()
    if action == "list":
        jobs = _jobs_if_known(store)
        return {"runs": [_describe(run, jobs) for run in _legible(all_runs(store))]}
    if action == "prune":
        return _prune(store, Scope(weights, unfinished), dry_run, confirm)
    if (action, *names) == ("cancel", "all"):
        return _cancel(store, list(_legible(all_runs(store))), dry_run)
    found = [find_run(name, store) for name in names]
    if action == "cancel":
        return _cancel(found[0].store, found, dry_run)
    if action == "logs":
        return _logs(found[0])
    if action == "trust":
        return _trust(found[0], dry_run)
    described = [_describe(run, _jobs_if_known(run.store), run.damage) for run in found]
    return described[0] if action == "show" else _diff(*described)


def _legible(found: Sequence[StoredRun]) -> Iterator[StoredRun]:
    for run in found:
        try:
            if run.manifest:
                yield run
        except InputError as error:
            say(f"warning: {error}")


def _jobs_if_known(store: Store) -> dict[str, queue.Queued]:
    try:
        return queue.under_way(store)
    except RunError as error:
        say(f"warning: queued runs show as unfinished, since {error}")
        return {}


def _describe(run: StoredRun, jobs: dict[str, queue.Queued], damage: str | None = None) -> Json:
    status = run.status
    queued = status == "unfinished" and not jobs.keys().isdisjoint(run.steps.values())
    return run.describe("queued" if queued else status, damage)


def _diff(first: Json, second: Json) -> Json:
    def differing(part: str) -> Json:
        ours, theirs = flatten(first.get(part) or {}), flatten(second.get(part) or {})
        pairs = {key: [ours.get(key), theirs.get(key)] for key in ours | theirs}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}

    parts = ("config", "context", "data", "train", "valid", "test")
    return {"runs": [first["id"], second["id"]], **{part: differing(part) for part in parts}}


def _logs(run: StoredRun) -> Json:
    """What each step has printed, after what its Slurm jobs did."""
    store, logs = run.store, []
    for name, step_id in run.steps.items():
        work = store.work(step_id)
        of_jobs = sorted(queue.job_folder(store, step_id).glob("*_log.out"))
        for file in (*of_jobs, store.folder(step_id) / work.log.name, work.log):
            if file.exists():
                text = file.read_text(encoding="utf-8", errors="replace")
                logs.append({"step": name, "file": str(file), "text": text})
    return {"id": run.id, "logs": logs}


def _prune(store: Store, scope: Scope, dry_run: bool, confirm: Callable[[Json], bool]) -> Json:
    if store.is_read_only and not dry_run:
        raise InputError(f"the store {store.home} is read-only, so it cannot be pruned")
    pruning = Pruning(store, queue.under_way(store), scope)

    def told(waste: Sequence[Waste], dry_run: bool) -> Json:
        items = [
            {"path": str(x.path.relative_to(store.home)), "bytes": x.size, "reason": x.reason}
            for x in waste
        ]
        return {
            "removed": [item["path"] for item in items],
            "bytes": sum(each.size for each in waste),
            "items": items,
            "in_use": [run.id for run in pruning.busy],
            "dry_run": dry_run,
        }

    preview = told(waste := pruning.waste(), dry_run=True)
    if dry_run:
        return preview
    if not waste or not confirm(preview):
        return told([], dry_run=False)
    return told(remove(store, waste, queue.under_way(store), scope), dry_run=False)


def _trust(run: StoredRun, dry_run: bool) -> Json:
    hazards = run.hazards
    roots = run.manifest["import_roots"] if hazards else []
    if not dry_run:
        trust.allow(run.folder, hazards, roots)
    return {"id": run.id, "trusted": hazards, "import_roots": roots, "dry_run": dry_run}


def _cancel(store: Store, chosen: list[StoredRun], dry_run: bool) -> Json:
    """A local worker finds the mark by itself, saves where it is, and stops."""
    jobs = queue.under_way(store)
    steps = dict.fromkeys(step for run in chosen for step in run.steps.values())
    active = [step for step in steps if step in jobs or store.is_locked(step)]
    for step in [] if dry_run else active:
        store.work(step).record_failure("cancelled; the same command resumes it", "cancelled")
        if step in jobs:
            queue.call("scancel", jobs[step].id)
    return {"cancelled": active, "dry_run": dry_run}
