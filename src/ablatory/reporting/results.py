"""The numbers of a table, as `results.json` holds them."""

from collections.abc import Sequence
from statistics import fmean, stdev

from ablatory.files import Json
from ablatory.reporting import factors
from ablatory.reporting.answers import answers
from ablatory.reporting.cautions import cautions, too_wide
from ablatory.reporting.comparisons import UNTESTED, compare, difference_of
from ablatory.reporting.layout import Layout, Row
from ablatory.reporting.lengths import by_length, quartiles

FORMAT = 1
SPEED = ("batch_1_ms", "batch_1_p95_ms", "sentences_per_second", "hardware")


def tabulate(layout: Layout) -> Json:
    signatures: dict[str, str] = {}
    for record in (record for row in layout.rows for record in row.records):
        for name, measured in record.measurements.items():
            signatures.setdefault(name, measured.signature)
    metrics, pairs = list(dict.fromkeys([layout.metric, *signatures])), layout.pairs
    differences = [difference_of(*pair) for pair in pairs]
    by_metric = {metric: compare(differences, metric, layout) for metric in metrics}
    tests: list[Json] = [
        {"first": first.label, "second": second.label}
        | {"metrics": {metric: cells[index] for metric, cells in by_metric.items()}}
        for index, (first, second) in enumerate(pairs)
    ]
    usual = len(pairs) - len(layout.contrasts)
    against_baseline = {test["second"]: test["metrics"] for test in tests[:usual]}
    columns = layout.columns
    limits = {column: layout.lengths or quartiles(rows) for column, rows in columns.items()}

    def describe(row: Row) -> Json:
        tested = against_baseline.get(row.label, {})
        return _describe(row, columns[row.column][0]) | {
            "metrics": {x: _spread_of(row, x) | tested.get(x, UNTESTED) for x in metrics},
            "by_length": by_length(row, layout.metric, limits[row.column]),
        }

    results = {
        "format": FORMAT,
        "name": layout.name,
        "question": layout.question,
        "command": layout.command,
        "metric": layout.metric,
        "lower_is_better": list(filter(layout.lower_is_better, metrics)),
        "signatures": signatures,
        "warnings": cautions(layout) + too_wide(layout, by_metric[layout.metric]),
        "notes": layout.notes,
        "lengths": layout.lengths,
        "length_of": layout.length_of,
        "half_width": layout.half_width,
        "rows": list(map(describe, layout.rows)),
        "contrasts": tests[usual:],
        "quoted": layout.quoted,
        "main_effects": factors.main_effects(layout),
        "interactions": factors.interactions(layout),
    }
    return results | {"answers": answers(layout, by_metric[layout.metric], results)}


def spread(values: list[float]) -> Json:
    return {
        "values": values,
        "mean": fmean(values) if values else None,
        "sd": stdev(values) if len(values) > 1 else None,
    }


def _spread_of(row: Row, metric: str) -> Json:
    measured = [record.measurements[metric] for record in row.measured(metric)]
    signature = measured[0].signature if measured else None
    return spread([each.score for each in measured]) | {"signature": signature}


def _describe(row: Row, baseline: Row) -> Json:
    finished = [each for each in row.replicates if each.record]
    runs = row.runs
    return {
        "label": row.label,
        "line": row.line,
        "column": row.column,
        "levels": row.levels,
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
            if not each.record
        ],
        "valid": _means([run["valid"] for run in runs]) if runs else None,
        "valid_by_seed": [run["valid"] for run in runs],
        "tuned": row.tuned,
        "outputs": _means([run["outputs"] for run in runs if "outputs" in run]) or None,
        "parameters": runs[0]["train"]["parameters"] if runs else None,
        "epochs": _epochs(runs),
        "speed": _speed(row, baseline),
    }


def _epochs(runs: Sequence[Json]) -> float | None:
    """The record of a fine-tuned run counts only the fine-tuning."""
    known = [run["train"]["epochs"] for run in runs if "finetune" not in run["code"]]
    return fmean(known) if known else None


def _means(found: Sequence[Json]) -> Json:
    keys = dict.fromkeys(key for each in found for key in each)
    return {key: fmean(each[key] for each in found if key in each) for key in keys}


def _speed(row: Row, baseline: Row) -> Json:
    """A speed-up needs the same sentences on the same hardware."""
    ours: Json = dict.fromkeys(SPEED) | (row.speed or {})
    theirs: Json = dict.fromkeys(SPEED) | (baseline.speed or {})
    same_test = all(x.has_test_of(y) for x in row.records[:1] for y in baseline.records[:1])
    fair = ours["batch_1_ms"] and ours["hardware"] == theirs["hardware"] and same_test
    return ours | {"speed_up": theirs["batch_1_ms"] / ours["batch_1_ms"] if fair else None}
