"""`runs`, with `show`, `diff` and `prune`."""

from pathlib import Path

from ablatory.config.tree import flatten
from ablatory.errors import InputError, unknown
from ablatory.files import Json
from ablatory.pipeline.catalog import all_runs, find_run
from ablatory.pipeline.prune import prune
from ablatory.pipeline.store import Store

RUNS_TAKEN = {"list": 0, "show": 1, "diff": 2, "prune": 0}


def runs(action: str = "list", *names: str | Path, dry_run: bool = False) -> Json:
    """`runs()`, `runs("show", RUN)`, `runs("diff", RUN, RUN)` or `runs("prune")`."""
    if action not in RUNS_TAKEN:
        raise unknown("action for `runs`", action, RUNS_TAKEN)
    if len(names) != RUNS_TAKEN[action]:
        raise InputError(f"write: runs {action}{' RUN' * RUNS_TAKEN[action]}")
    store = Store()
    if action == "list":
        return {"runs": [run.describe() for run in all_runs(store)]}
    if action == "prune":
        return prune(store, dry_run)
    described = [find_run(name, store).describe() for name in names]
    return described[0] if action == "show" else _diff(*described)


def _diff(first: Json, second: Json) -> Json:
    def differing(part: str) -> Json:
        ours, theirs = flatten(first[part] or {}), flatten(second[part] or {})
        pairs = {key: [ours.get(key), theirs.get(key)] for key in ours | theirs}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}

    parts = ("config", "context", "data", "train", "valid", "test")
    return {"runs": [first["id"], second["id"]], **{part: differing(part) for part in parts}}
