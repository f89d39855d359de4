"""Stored runs as rows: those that differ only in their seeds stand together."""

import shlex
from collections import Counter
from collections.abc import Container, Sequence

from ablatory.config.compose import Composer
from ablatory.config.overrides import Override, parse_override
from ablatory.config.tree import flatten
from ablatory.files import Json, digest
from ablatory.pipeline.catalog import StoredRun
from ablatory.reporting.folder import without_folders
from ablatory.reporting.layout import Replicate, Row
from ablatory.studies.conduct import portable_config
from ablatory.studies.naming import portable, reproducing

DEFAULT = "default"
FEW_SETTINGS = 2


def rows_of_runs(runs: Sequence[StoredRun], composer: Composer) -> list[Row]:
    """In the order of their first runs, and labelled by the settings in which they differ."""
    groups: dict[str, dict[int, StoredRun]] = {}
    for run in runs:
        seeds = groups.setdefault(digest(_identity(run)), {})
        # Of one seed scored twice, by other metrics, the fuller scoring serves.
        rivals = filter(None, [seeds.get(run.config.seed), run])
        seeds[run.config.seed] = max(
            rivals, key=lambda x: (x.status == "done", len(x.config.metrics))
        )
    firsts = [next(iter(seeds.values())) for seeds in groups.values()]
    levels = _telling([_typed(run, firsts, composer) for run in firsts])
    if len(set(map(digest, levels))) < len(levels):  # a default, a corpus or the code has changed
        levels = _telling([_settings(run) for run in firsts])
    labels = [
        _label(own, {x.key for x in _overrides(run)})
        for own, run in zip(levels, firsts, strict=True)
    ]
    if len(set(labels)) < len(labels):
        labels = [_label(own, own) for own in levels]
    rows = []
    for label, own, first, seeds in zip(labels, levels, firsts, groups.values(), strict=True):
        overrides = reproducing(each for each in _overrides(first) if each.key != "seed")
        listed = "seed=" + ",".join(map(str, sorted(seeds)))
        rows.append(
            Row(
                label if Counter(labels)[label] == 1 else f"{label} ({first.id[:7]})",
                [_replicate(seeds[seed]) for seed in sorted(seeds)],
                overrides,
                shlex.join(["ablatory", "study", *overrides, listed]),
                levels=own,
            )
        )
    return rows


def _label(levels: dict[str, str], typed: Container[str]) -> str:
    """Among many settings, those that were left to their defaults go unsaid."""
    shown = (x for key, x in levels.items() if key in typed or len(levels) <= FEW_SETTINGS)
    return " ".join(x for x in shown if x != DEFAULT) or DEFAULT


def _replicate(run: StoredRun) -> Replicate:
    status, config = run.status, run.config
    error = None
    if status not in ("done", "running", "unfinished"):
        error = without_folders((run.failure or {"reason": status})["reason"])
    record = run.record() if status == "done" else None
    return Replicate(run.id, config.seed, portable_config(config), record, error)


def _identity(run: StoredRun) -> Json:
    """The config, and what it does not spell out: the corpus's text and the user's code."""
    config = run.config
    parts = {
        x: getattr(config, x).identity()
        for x in ("data", "tokenizer", "teacher", "optim", "trainer", "search")
    }
    made = (run.store.record(step) or {"settings": {}} for step in run.steps.values())
    settings = [each["settings"] for each in made]
    tested = run.record().test_set if run.status == "done" else None
    return (
        config.architecture()
        | parts
        | {
            "metric options": {
                name: x.identity()
                for name, x in config.metrics.items()
                if any(x.arguments().values())
            },
            "training text": run.steps["prepare"],
            "test text": tested,
            "own code": [each["own_modules"] for each in settings if "own_modules" in each],
            "start": [each["parent"] for each in settings if "parent" in each],
        }
    )


def _overrides(run: StoredRun) -> list[Override]:
    return list(map(parse_override, run.manifest["overrides"]))


def _typed(run: StoredRun, everyone: Sequence[StoredRun], composer: Composer) -> dict[str, str]:
    """Its value for each key that was typed for any of the runs."""
    own, values = {each.key: each for each in _overrides(run)}, flatten(run.config.tree())
    keys = [x.key for other in everyone for x in _overrides(other) if reproducing([x])]
    found = {}
    for key in dict.fromkeys(x for x in keys if x not in ("seed", "metrics", "teacher.overrides")):
        if key in values:
            found[key] = str(portable(Override(key, values[key])))
        elif key in own:
            found[key] = str(portable(own[key]))
        else:
            option = composer.option_of(key, run.config.tree())
            found[key] = f"{key}={option}" if option else DEFAULT
    return found


def _settings(run: StoredRun) -> dict[str, str]:
    return {
        key: str(portable(Override(key, x)))
        for key, x in flatten(portable_config(run.config)).items()
        if key != "seed"
    }


def _telling(settings: list[dict[str, str]]) -> list[dict[str, str]]:
    """Only those in which some differ."""
    keys = dict.fromkeys(key for each in settings for key in each)
    differing = [key for key in keys if len({each.get(key, DEFAULT) for each in settings}) > 1]
    return [{key: each.get(key, DEFAULT) for key in differing} for each in settings]
