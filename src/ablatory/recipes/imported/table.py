"""Groups records into rows of seeds, which a report then treats as it does a study's."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from ablatory.analysis.table import Replicate, Row, StudyTable
from ablatory.engine.result import Provenance, Result
from ablatory.errors import InputError, unknown
from ablatory.files import Json, digest
from ablatory.recipes.imported import spreadsheet, wandb_runs
from ablatory.recipes.imported.columns import Columns, sort_columns
from ablatory.recipes.imported.records import (
    UNDER_WAY,
    Record,
    Value,
    sounds_like_a_metric,
    spelt_as_in,
    split_of,
    text_of,
    words_of,
)
from ablatory.reports.paths import relative
from ablatory.text.settings import Reading

RECIPE = "imported"
SUFFIXES = (".csv", ".tsv")
UNRECORDED = Provenance({"hardware": "not recorded", "libraries": {}}, {})


def is_importable(name: str) -> bool:
    is_file = name.lower().endswith(SUFFIXES) and not os.path.isdir(name)
    return is_file or name.startswith(wandb_runs.PREFIX)


def imported_table(
    name: str,
    metric: str | None,
    directions: dict[str, bool],
    settings: Sequence[str] | None,
    reading: Reading,
) -> StudyTable:
    """Read a file or a W&B project. `metric` leads the table, and `settings` make its rows."""
    is_file = not name.startswith(wandb_runs.PREFIX)
    records, logged = (
        (spreadsheet.read_records(name, reading), set[str]())
        if is_file
        else wandb_runs.read_records(name)
    )
    if not (finished := [each for each in records if each.state == "finished"]):
        raise InputError(f"{name} has no finished run")
    names = {column for each in finished for column in each.values}
    named = [spelt_as_in(each, names) for each in filter(None, [metric, *directions])]
    for each in set(named) - names:
        raise unknown(f"metric of {name}", each, logged or names)
    columns = sort_columns(finished, name, settings, {*named, *logged})
    shown = _shown([x for x in columns.metrics if is_file or x in logged], named)
    lead = named[0] if metric else next(filter(sounds_like_a_metric, shown), shown[0])

    groups = defaultdict[tuple[Value, ...], list[Record]](list)
    for record in records:
        groups[tuple(map(record.values.get, columns.settings))].append(record)
    rows = [_row(each, Columns(columns.settings, shown), lead, name) for each in groups.values()]
    stem = Path(name.removeprefix(wandb_runs.PREFIX)).stem.lstrip(".")
    told = {spelt_as_in(each, names): lower for each, lower in directions.items()}
    return StudyTable(stem, None, lead, rows, recipe=RECIPE, directions=told)


def _shown(metrics: list[str], named: Collection[str]) -> list[str]:
    """Leave out the scores on training and validation data, if there are others."""
    if not metrics:
        raise InputError("the runs have no number in their summaries")
    others = [name for name in metrics if split_of(name) in (None, "test")]
    tested = [name for name in others if split_of(name) or sounds_like_a_metric(name)]
    if not (tested or named):
        return metrics
    kept = [name for name in metrics if name in named or name in others]
    return sorted(kept, key=lambda name: split_of(name) != "test")


def _row(records: Sequence[Record], columns: Columns, lead: str, source: str) -> Row:
    config = {name: relative(text_of(records[0].values.get(name))) for name in columns.settings}
    levels = {x: text if words_of(x) == ["row"] else f"{x}={text}" for x, text in config.items()}
    label = " ".join(levels.values()) or "all runs"
    if any(words_of(x) == ["row"] and records[0].values[x] is None for x in config):
        raise InputError(f"{source}, {records[0].place} names no row")
    by_seed = defaultdict[int, list[Record]](list)
    for each in records:
        by_seed[each.seed].append(each)
    seeds = [_replicate(by_seed[x], config, columns.metrics, lead) for x in sorted(by_seed)]
    results = [(each.seed, each.result) for each in seeds if each.result]
    for seed, result in results[1:]:
        if not result.has_test_of(results[0][1]):
            both = [each for each in records if each.seed in (results[0][0], seed)]
            counts = Counter(each.example for each in both if each.state == "finished")
            odd = next(each for each in both if counts[each.example] == 1)
            raise InputError(
                f"{source}: in '{label}', seeds {results[0][0]} and {seed} have different "
                f"examples: only seed {odd.seed} has example {odd.example} ({odd.place}); "
                "give each the same ones, or one score for each seed"
            )
    return Row(label, seeds, levels=levels)


def _replicate(records: list[Record], config: Json, metrics: Sequence[str], lead: str) -> Replicate:
    """A run that finished stands in for an attempt at the same seed that did not."""
    last = records[-1]
    unmade = Replicate(f"i{digest([config, last.seed])}", last.seed, config | {"seed": last.seed})
    finished = [each for each in records if each.state == "finished"]
    finished.sort(key=lambda each: (len(each.example or ""), each.example))  # 9 comes before 10
    if not finished:
        return unmade if last.state in UNDER_WAY else replace(unmade, error=f"it {last.state}")
    scores = {name: [each.values.get(name) for each in finished] for name in metrics}
    for each, value in zip(finished, scores[lead], strict=True):
        if not _is_finite(value):
            return replace(unmade, error=f"{each.place} has no finite {lead}")
    whole = {x: cast(list[float], y) for x, y in scores.items() if all(map(_is_finite, y))}
    examples = digest([each.example for each in finished])
    result = replace(Result.of({"test": whole}), test_set=examples, provenance=UNRECORDED)
    return replace(unmade, result=result)


def _is_finite(value: Value) -> bool:
    return isinstance(value, float) and math.isfinite(value)
