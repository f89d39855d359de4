"""The numbers of a table, as `results.json` holds them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean, stdev
from typing import Any, cast

import numpy as np

from ablatory.analysis import factors
from ablatory.analysis.answers import answers
from ablatory.analysis.comparisons import UNTESTED, compare, difference_of, leaders
from ablatory.analysis.conclusion import conclusion
from ablatory.analysis.documents import (
    Comparison,
    Contrast,
    LengthRange,
    RowSummary,
    Score,
    Speed,
    Spread,
    Summary,
)
from ablatory.analysis.table import Row, StudyTable
from ablatory.analysis.warnings import too_wide, warnings_of
from ablatory.engine.result import Cost
from ablatory.files import Json

FORMAT = 1
SPEED = ("batch_1_ms", "batch_1_p95_ms", "sentences_per_second", "hardware")


def tabulate(table: StudyTable) -> Summary:
    """Work out a table's numbers, on the split that its layout names."""
    own = list(dict.fromkeys(table.reporter.warnings(table)))
    table = table.on_its_split()
    signatures: dict[str, str] = {}
    by_example: dict[str, None] = {}
    for result in (result for row in table.rows for result in row.results):
        for name, measured in result.measurements.items():
            signatures.setdefault(name, measured.signature)
            by_example |= {name: None} if measured.examples else {}
    metrics, pairs = list(dict.fromkeys([table.metric, *signatures])), table.pairs
    differences = [difference_of(*pair) for pair in pairs]
    by_metric = {metric: compare(differences, metric, table) for metric in metrics}
    tests = [
        Contrast(
            first=first.label, second=second.label, metrics={x: by_metric[x][at] for x in metrics}
        )
        for at, (first, second) in enumerate(pairs)
    ]
    usual = len(pairs) - len(table.contrasts)
    against_baseline = {test["second"]: test["metrics"] for test in tests[:usual]}
    columns, best = table.columns, {x: leaders(table, x, by_metric[x]) for x in metrics}
    limits = {column: table.lengths or quartiles(rows) for column, rows in columns.items()}
    costs = (run.cost for row in table.rows for run in row.runs)
    has_frozen_weights = any(_trainable(cost) != cost.parameters for cost in costs)

    def describe(row: Row) -> RowSummary:
        tested = against_baseline.get(row.label, {})
        scores = {x: _score(row, x, tested.get(x, UNTESTED), row.label in best[x]) for x in metrics}
        ranges = by_length(row, table.metric, limits[row.column])
        described = _describe(row, columns[row.column][0], scores, ranges)
        described["settings"] = {x: table.reporter.setting(row, x) for x in table.layout.settings}
        if has_frozen_weights:
            described["trainable_parameters"] = _trainable(row.runs[0].cost) if row.runs else None
        return described

    main_effects = factors.main_effects(table)
    results: Summary = {
        "format": FORMAT,
        "recipe": table.recipe,
        "name": table.name,
        "question": table.question,
        "command": table.command,
        "metric": table.metric,
        "lower_is_better": list(filter(table.lower_is_better, metrics)),
        "undirected": [name for name in metrics if table.lower_is_better(name) is None],
        "by_example": list(by_example),
        "wording": table.reporter.wording(metrics),
        "signatures": signatures,
        "warnings": [
            *warnings_of(table, own),
            *too_wide(table, by_metric[table.metric], main_effects),
            *map(str, table.layout.mistakes(metrics if signatures else (), table.design)),
        ],
        "own_warnings": own,
        "notes": table.notes,
        "lengths": table.lengths,
        "length_of": table.length_of,
        "half_width": table.half_width,
        "design": table.design,
        "margin": table.margin,
        "layout": table.layout.model_dump(exclude_defaults=True),
        "answer": "",
        "rows": list(map(describe, table.rows)),
        "contrasts": tests[usual:],
        "quoted": table.quoted,
        "main_effects": main_effects,
        "interactions": factors.interactions(table),
        "answers": [],
    }
    results["answers"] = answers(table, by_metric[table.metric], results)
    results["answer"] = conclusion(results)
    return results


def spread(values: list[float]) -> Spread:
    return {
        "values": values,
        "mean": fmean(values) if values else None,
        "sd": stdev(values) if len(values) > 1 else None,
    }


def _score(row: Row, metric: str, test: Comparison, is_best: bool) -> Score:
    measured = [result.measurements[metric] for result in row.measured(metric)]
    signature = measured[0].signature if measured else None
    values = spread([each.score for each in measured])
    return {**values, "signature": signature, "best": is_best, **test}


def _describe(
    row: Row, baseline: Row, scores: dict[str, Score], ranges: list[LengthRange]
) -> RowSummary:
    finished, runs = [each for each in row.replicates if each.result], row.runs
    # A run that was trained in several steps has no one count of epochs.
    once = [x for x in runs if x.provenance and "finetune" not in x.provenance.code]
    epochs = [run.cost.epochs for run in once if run.cost.epochs is not None]
    seconds = [run.cost.seconds for run in runs if run.cost.seconds is not None]
    return {
        "label": row.label,
        "line": row.line,
        "column": row.column,
        "group": row.group,
        "levels": row.levels,
        "settings": {},
        "matched": row.matched,
        "overrides": row.overrides,
        "command": row.command,
        "runs": [each.id for each in finished],
        "seeds": [each.seed for each in finished],
        "added_seeds": [each.seed for each in row.replicates if each.is_added],
        "copies": row.copies,
        "lower_rate": row.lower_rate,
        "failed": [each.id for each in row.replicates if each.error],
        "missing": [
            {"run": each.id, "seed": each.seed, "error": each.error}
            for each in row.replicates
            if not each.result
        ],
        "valid": _means([run.valid for run in runs]) if runs else None,
        "valid_by_seed": [run.valid for run in runs],
        "tuned": row.tuned,
        "outputs": _means([run.details.get("outputs", {}) for run in runs]) or None,
        "parameters": runs[0].cost.parameters if runs else None,
        "epochs": fmean(epochs) if epochs else None,
        "train_seconds": fmean(seconds) if seconds else None,
        "speed": _speed(row, baseline),
        "metrics": scores,
        "by_length": ranges,
    }


def _trainable(cost: Cost) -> int | None:
    return cost.parameters if cost.trainable_parameters is None else cost.trainable_parameters


def _means(found: Sequence[Mapping[str, float]]) -> dict[str, float]:
    keys = dict.fromkeys(key for each in found for key in each)
    return {key: fmean(each[key] for each in found if key in each) for key in keys}


def _speed(row: Row, baseline: Row) -> Speed:
    """Return the row's speed. A speed-up needs the same test set on the same hardware."""
    ours: Json = {**dict.fromkeys(SPEED), **(row.speed or {})}
    theirs: Json = {**dict.fromkeys(SPEED), **(baseline.speed or {})}
    same_test = all(x.has_test_of(y) for x in row.results[:1] for y in baseline.results[:1])
    fair = ours["batch_1_ms"] and ours["hardware"] == theirs["hardware"] and same_test

    def ratios(above: Json, below: Json, middle: str, repeats: str) -> tuple[Any, Any]:
        """The rows took turns, so each repeat gives a ratio of its own."""
        each = [x / y for x, y in zip(above.get(repeats, []), below.get(repeats, []), strict=False)]
        return above[middle] / below[middle], [min(each), max(each)] if each else None

    found = (None,) * 4
    if fair:
        alone = ratios(theirs, ours, "batch_1_ms", "batch_1_repeats_ms")
        found = (*alone, *ratios(ours, theirs, "sentences_per_second", "batched_repeats"))
    names = ("speed_up", "speed_up_range", "batched_speed_up", "batched_speed_up_range")
    ours = ours | {key: ours.get(key, []) for key in ("batch_1_repeats_ms", "batched_repeats")}
    return cast(Speed, ours | dict(zip(names, found, strict=True)))


def quartiles(rows: list[Row]) -> list[int]:
    """Return the quartiles of the first row with lengths, as far as they leave some above."""
    for lengths in (x.lengths for row in rows for x in row.results if len(x.lengths)):
        limits = np.quantile(lengths, [0.25, 0.5, 0.75], method="lower").tolist()
        return sorted({int(limit) for limit in limits if 0 < limit < lengths.max()})
    return []


def by_length(row: Row, metric: str, limits: list[int]) -> list[LengthRange]:
    """Score each range. A limit is the greatest length in one, and the last range is open."""
    usable = [result for result in row.measured(metric) if len(result.lengths)]
    ranges: list[LengthRange] = []
    for above, most in pairwise([0, *limits, None]) if limits and usable else []:
        lengths = usable[0].lengths
        inside = (lengths > (above or -1)) & (lengths <= (most or np.inf))
        values = [float(x.measurements[metric].resampled(inside.astype(float))) for x in usable]
        ranges.append(
            {
                "words": _range(above or 0, most),
                "sentences": int(inside.sum()),
                "values": values if inside.any() else [],
                "mean": fmean(values) if inside.any() else None,
            }
        )
    return ranges


def _range(above: int, most: int | None) -> str:
    if most is None:
        return f"over {above}"
    return f"{above + 1}–{most}" if above + 1 < most else str(most)
