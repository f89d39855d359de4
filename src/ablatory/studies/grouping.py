"""Stored runs as rows: those that differ only in their seeds stand together."""

import re
import shlex
from collections import Counter
from collections.abc import Container, Sequence
from typing import Any

from ablatory.analysis.table import Replicate, Row, full_label, unused_line
from ablatory.config.compose import Composer
from ablatory.config.overrides import Override, parse_override
from ablatory.config.tree import flatten
from ablatory.engine.runs import StoredRun
from ablatory.files import digest
from ablatory.reports.paths import without_folders
from ablatory.studies.naming import portable, portable_config, reproducing

DEFAULT = "default"
FEW_SETTINGS = 2
UNSAID = re.compile(r"metrics\b|\w+\.overrides\b")
"""The keys that tell little in a label."""


def rows_of_runs(runs: Sequence[StoredRun], composer: Composer[Any]) -> list[Row]:
    """Return rows in the order of their first runs, labelled by the settings that differ.

    If they have several test sets, each is a column.
    """
    groups = _grouped(runs)
    firsts = [next(iter(seeds.values())) for seeds in groups]
    keys = _typed_keys(firsts)
    levels = _told_apart(firsts, _telling([_values(run, keys, composer) for run in firsts]))
    columns, of_columns = _columns(firsts, levels)
    levels = [{key: x for key, x in own.items() if key not in of_columns} for own in levels]
    typed = [{each.key for each in _overrides(run)} for run in firsts]
    lines = list(map(_label, levels, typed))
    if len(set(zip(lines, columns, strict=True))) < len(lines):
        lines = list(map(_label, levels, levels))
    taken, rows = Counter(zip(lines, columns, strict=True)), list[Row]()
    for line, column, own, first, seeds in zip(lines, columns, levels, firsts, groups, strict=True):
        line += f" [{first.id[:7]}]" * (taken[line, column] > 1)
        line = unused_line(line, column, rows)
        again = map(parse_override, first.overrides)
        overrides = reproducing(each for each in again if each.key != "seed")
        listed = "seed=" + ",".join(map(str, sorted(seeds)))
        command = shlex.join(["ablatory", "study", *overrides, listed, *first.flags])
        replicates = [_replicate(seeds[seed]) for seed in sorted(seeds)]
        label = full_label(line, column)
        rows.append(
            Row(label, replicates, overrides, command, column=column, line=line, levels=own)
        )
    return sorted(rows, key=lambda row: columns.index(row.column))


def _grouped(runs: Sequence[StoredRun]) -> list[dict[int, StoredRun]]:
    """Return each group by seed. A run without a result joins the first group of its config."""
    groups: dict[tuple[str, str], dict[int, StoredRun]] = {}
    for run in sorted(runs, key=lambda run: run.status != "done"):
        asked = run.variant()
        earlier = next((key for key in groups if key[0] == asked), (asked, ""))
        seeds = groups.setdefault((asked, _unspelt(run)) if run.status == "done" else earlier, {})
        if _is_other_run(seeds.get(run.config.seed), run):
            seeds = groups.setdefault((asked, f"{_unspelt(run)} in {run.store.home}"), {})
        # Of one seed scored twice, by other metrics, the fuller scoring serves.
        rivals = filter(None, [seeds.get(run.config.seed), run])
        seeds[run.config.seed] = max(
            rivals, key=lambda x: (x.status == "done", len(x.describe()["signatures"]))
        )
    return list(groups.values())


def _is_other_run(known: StoredRun | None, run: StoredRun) -> bool:
    """Say whether one seed has other outputs in another store, as it may on other hardware."""
    if known is None or known.store.home == run.store.home:
        return False
    return known.status == run.status == "done" and known.result().outputs != run.result().outputs


def _columns(
    runs: Sequence[StoredRun], levels: list[dict[str, str]]
) -> tuple[list[str | None], set[str]]:
    """Return each run's column, and the keys that name the columns."""
    results = [run.result() if run.status == "done" else None for run in runs]
    firsts = [
        next((at for at, x in enumerate(results) if x and own and x.has_test_of(own)), 0)
        for own in results
    ]
    if len(set(firsts)) < 2:
        return [None] * len(runs), set()
    keys = {
        key
        for key in levels[0]
        if all(own[key] == levels[first][key] for own, first in zip(levels, firsts, strict=True))
        and key.split(".")[0] == "data"
    }
    names = {
        first: _label(
            {x: y for x, y in levels[first].items() if x in keys},
            {x.key for x in _overrides(runs[first])},
        )
        for first in firsts
    }
    if len(set(names.values())) < len(names):
        names = {first: f"test set {number}" for number, first in enumerate(names, 1)}
    return [names[first] for first in firsts], keys


def _label(levels: dict[str, str], typed: Container[str]) -> str:
    """Among many settings, those that were left to their defaults go unsaid."""
    shown = (x for key, x in levels.items() if key in typed or len(levels) <= FEW_SETTINGS)
    return " ".join(x for x in shown if x != DEFAULT) or DEFAULT


def _replicate(run: StoredRun) -> Replicate:
    status, config = run.status, run.config
    error = None
    if status not in ("done", "running", "unfinished"):
        error = without_folders(failure["reason"] if (failure := run.failure) else status)
    result = run.result() if status == "done" else None
    return Replicate(
        run.id, config.seed, portable_config(config), result, error, trainings=run.trainings
    )


def _unspelt(run: StoredRun) -> str:
    """Name what a config does not say: the test set, the user's code, the starting weights."""
    made = list(map(run.settings, run.steps))
    found = [[each[key] for each in made if key in each] for key in ("own_modules", "parent")]
    return digest(
        [(result := run.result()).test_set, result.provenance and result.provenance.unspelt, *found]
    )


def _overrides(run: StoredRun) -> list[Override]:
    return list(map(parse_override, run.manifest["overrides"]))


def _typed_keys(runs: Sequence[StoredRun]) -> list[str]:
    """Return the keys that were typed for any of the runs."""
    keys = (x.key for run in runs for x in _overrides(run) if reproducing([x]))
    return list(dict.fromkeys(x for x in keys if x != "seed" and not UNSAID.fullmatch(x)))


def _values(run: StoredRun, keys: Sequence[str], composer: Composer[Any]) -> dict[str, str]:
    own, values = {each.key: each for each in _overrides(run)}, flatten(run.config.written())
    found = {}
    for key in keys:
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


def _told_apart(runs: Sequence[StoredRun], levels: list[dict[str, str]]) -> list[dict[str, str]]:
    """Add the settings in which runs differ that were typed alike, as after a default's change."""
    alike: dict[str, list[StoredRun]] = {}
    for run, own in zip(runs, levels, strict=True):
        alike.setdefault(digest(own), []).append(run)
    keys = [x for same in alike.values() if same[1:] for x in _telling([*map(_settings, same)])[0]]
    settings = [_settings(run) if keys else {} for run in runs]
    return [
        own | {key: found.get(key, DEFAULT) for key in keys}
        for own, found in zip(levels, settings, strict=True)
    ]


def _telling(settings: list[dict[str, str]]) -> list[dict[str, str]]:
    """Keep only the settings in which some differ."""
    keys = dict.fromkeys(key for each in settings for key in each)
    differing = [key for key in keys if len({each.get(key, DEFAULT) for each in settings}) > 1]
    return [{key: each.get(key, DEFAULT) for key in differing} for each in settings]
