"""Reads the runs of a W&B project: their configs are settings, and their summaries metrics."""

import inspect
import math
import os
from typing import Any

from ablatory.config.overrides import spell
from ablatory.config.schema import SHARED_GROUPS
from ablatory.config.tree import flatten
from ablatory.engine.tracking.tracker import logged_in
from ablatory.errors import InputError
from ablatory.notices import warn
from ablatory.recipes.imported.records import Record, Value, seed_column

PREFIX = "wandb:"
RUNS_ON_A_PAGE = 200


def read_records(name: str) -> tuple[list[Record], set[str]]:
    """Return a record for each run that has a seed, and the names of the metrics."""
    records, metrics, seedless = [], set[str](), 0
    for run_name, state, config, summary in _runs(name):
        settings = {key: _value(x) for key, x in config.items() if _is_told(key)}
        seed = settings.pop(seed_column(settings, f"the run {run_name}") or "", None)
        if not (isinstance(seed, float) and seed.is_integer()):
            seedless += 1
            continue
        scores = {key: _value(x) for key, x in summary.items() if _is_score(key, x)}
        scores = {key: x for key, x in scores.items() if key not in settings}
        metrics |= scores.keys()
        records.append(Record(f"the run {run_name}", int(seed), settings | scores, state=state))
    if not records:
        raise InputError(f"{name} has no run with a seed in its config")
    if seedless:
        warn(f"{seedless} of W&B's runs have no seed in their config, and are left out.")
    return records, metrics


def _runs(name: str) -> list[tuple[str, str, dict[str, Any], dict[str, Any]]]:
    entity, _, rest = name.removeprefix(PREFIX).partition("/")
    project, _, group = rest.partition("/")
    if not (entity and project):
        raise InputError(f"{name}: write {PREFIX}ENTITY/PROJECT, or {PREFIX}ENTITY/PROJECT/GROUP")
    if not logged_in():
        raise InputError(f"{name} needs you to be logged in; run `wandb login` first")
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb  # slow to import

    try:
        api = wandb.Api()
        # A lazy list asks for each run's config apart. Older versions have no such list.
        can_be_lazy = "lazy" in inspect.signature(api.runs).parameters
        whole: dict[str, Any] = {"lazy": False} if can_be_lazy else {}
        filters = {"group": group} if group else None
        pages = api.runs(f"{entity}/{project}", filters, per_page=RUNS_ON_A_PAGE, **whole)
        runs = {run.id: run for run in pages if run.job_type != "report"}.values()
        return [
            (
                run.name or run.id,
                run.state.lower(),
                flatten(run.config),
                flatten(run.summary_metrics),
            )
            for run in runs
        ]
    except (wandb.Error, ValueError, OSError) as error:
        raise InputError(f"{name} cannot be read: {str(error).splitlines()[0]}") from None


def _is_told(key: str) -> bool:
    return not key.startswith("_") and key.partition(".")[0] not in ("run", *SHARED_GROUPS)


def _is_score(key: str, value: Any) -> bool:
    is_number = type(value) in (int, float) or value in ("NaN", "Infinity", "-Infinity")
    return (
        is_number and not key.startswith("_") and not key.endswith((".size", ".width", ".height"))
    )


def _value(value: Any) -> Value:
    if type(value) in (int, float):
        return float(value) if math.isfinite(value) else None
    if value in (None, "NaN", "Infinity", "-Infinity"):
        return None
    return value if isinstance(value, str) else spell(value)
