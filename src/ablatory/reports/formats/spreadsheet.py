"""Tables for programs and spreadsheets, with every digit."""

import csv
import io
from functools import partial
from typing import Any, cast

from ablatory.analysis.documents import Comparison, Summary
from ablatory.files import Json

Sheet = list[list[Any]]
"""The header, then the rows. What was not measured is None."""

TESTED = ("delta", "low", "high", "p", "p_adjusted", "significant")
EQUIVALENCE = ("p_equivalent", "equivalent")
SPEEDS = ("batch_1_ms", "sentences_per_second")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def sheets(results: Summary) -> dict[str, Sheet]:
    has_lengths = any(x["by_length"] for x in results["rows"])
    lengths = {"lengths": _by_length(results)} if has_lengths else {}
    return {"results": _summary(results), "runs": _by_run(results), **lengths}


def _summary(results: Summary) -> Sheet:
    """A line for each metric of each row, contrast, effect and quoted figure."""
    names = ["label", "column", "kind", "against", "metric", "seeds", "missing", "mean", "sd"]
    sizes = [x for x in ("parameters", "trainable_parameters") if x in results["rows"][0]]
    tested = [*TESTED, *EQUIVALENCE * bool(results["margin"])]
    _tested = partial(_values, tested)
    sheet: Sheet = [[*names, *tested, *sizes, *SPEEDS, "signature"]]
    baselines: dict[str | None, str] = {}
    for row in results["rows"]:
        against = baselines.setdefault(row["column"], row["label"])
        named = [row["label"], row["column"], "row", None if against == row["label"] else against]
        costs = [*map(cast(Json, row).get, sizes), *map(row["speed"].get, SPEEDS)]
        for metric, cell in row["metrics"].items():
            spread = [len(cell["values"]), len(row["missing"]), cell["mean"], cell["sd"]]
            sheet.append([*named, metric, *spread, *_tested(cell), *costs, cell["signature"]])
    for each in results["contrasts"]:
        for metric, test in each["metrics"].items():
            named = [each["second"], None, "contrast", each["first"], metric]
            sheet.append([*named, *[None] * 4, *_tested(test)])
    for x in results["main_effects"]:
        named = [x["level"], x["column"], "main effect", x["against"], results["metric"]]
        sheet.append([*named, *[None] * 4, *_tested(x)])
    for pair in results["interactions"]:
        for one in pair["tests"]:
            named = [" × ".join(one["levels"]), pair["column"], "interaction", None]
            sheet.append([*named, results["metric"], *[None] * 4, *_tested(one)])
    for quoted in results["quoted"]:
        for metric, value in quoted["metrics"].items():
            sheet.append(
                [quoted["label"], quoted["column"], "quoted", None, metric, None, None, value]
            )
    return [line + [None] * (len(sheet[0]) - len(line)) for line in sheet]


def _by_run(results: Summary) -> Sheet:
    metrics = list(results["signatures"])
    sheet: Sheet = [["label", "column", "seed", "run", "status", *metrics]]
    for row in results["rows"]:
        named, runs = [row["label"], row["column"]], row["runs"]
        values = [row["metrics"][metric]["values"] for metric in metrics]
        for place, (run, seed) in enumerate(zip(runs, row["seeds"], strict=True)):
            scores = [each[place] if len(each) == len(runs) else None for each in values]
            sheet.append([*named, seed, run, "done", *scores])
        for each in row["missing"]:
            status = "failed" if each["error"] else "unfinished"
            sheet.append([*named, each["seed"], each["run"], status, *[None] * len(metrics)])
    return sheet


def _by_length(results: Summary) -> Sheet:
    return [["label", "column", "length", "sentences", results["metric"]]] + [
        [row["label"], row["column"], each["words"], each["sentences"], each["mean"]]
        for row in results["rows"]
        for each in row["by_length"]
    ]


def render(sheet: Sheet) -> str:
    """A spreadsheet would run text that begins like a formula, unless an apostrophe leads."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [
            f"'{x}" if isinstance(x, str) and x.lstrip(" ").startswith(FORMULA_STARTS) else x
            for x in line
        ]
        for line in sheet
    )
    return text.getvalue()


def _values(keys: list[str], cell: Comparison) -> list[Any]:
    low, high = cell["interval"] or (None, None)
    return [{**cell, "low": low, "high": high}[key] for key in keys]
