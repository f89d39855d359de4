"""A study's tables and their legends, the same for every format."""

from collections.abc import Callable, Iterable

from ablatory.files import Json
from ablatory.reporting.cells import NOTHING, Cell, Grid, Scale, millions, number, p_value

DELTA, TUNED = "Δ [95% CI]", "Tuned to"
OUTPUTS = {
    "repeated": "Repeated words, %",
    "length_ratio": "Length / reference",
    "empty": "Empty",
    "zero_fertilities": "All-zero plans",
    "passes": "Passes",
}
WITHHELD = {
    "too few sentences": "the test set is too small",
    "faulty outputs": "some outputs look unfinished or out of order",
    "not learnt": "the row compared with has hardly learnt",
    "seeds failed": "seeds failed",
    "collapsed": "a row collapsed, perhaps only from the shared learning rate",
}


def columns(results: Json) -> dict[str | None, list[Json]]:
    grouped: dict[str | None, list[Json]] = {}
    for row in results["rows"]:
        grouped.setdefault(row["column"], []).append(row)
    return grouped


def other_metrics(results: Json) -> list[str]:
    return [name for name in results["signatures"] if name != results["metric"]]


def timed(results: Json) -> list[Json]:
    return [row for row in results["rows"] if row["speed"]["batch_1_ms"]]


def overview(results: Json) -> Grid:
    """The leading metric with its test, and the means of the others; or else the columns."""
    if len(columns(results)) > 1:
        return _side_by_side(results)
    rows, others = results["rows"], other_metrics(results)
    grid = comparison(results, results["metric"])
    for scale in (Scale(results, name) for name in others):
        _append(grid, scale.title, _scores(results, scale, spread=False).values())
    if any(row["parameters"] for row in rows):
        _append(grid, "Params", (millions(row["parameters"]) for row in rows))
    if any(row["tuned"] for row in rows):
        _append(
            grid, TUNED, (" ".join(x["tuned"]["chosen"]) if x["tuned"] else NOTHING for x in rows)
        )
    for quoted in results["quoted"]:
        leading, *rest = (_as_quoted(quoted, name) for name in [results["metric"], *others])
        line = [f"{quoted['label']} ‡", NOTHING, leading, NOTHING, NOTHING, *rest]
        grid.append(line + [NOTHING] * (len(grid[0]) - len(line)))
    return grid


def comparison(results: Json, metric: str) -> Grid:
    scale = Scale(results, metric)
    scores, grid = _scores(results, scale), [["Row", "Seeds", scale.title, DELTA, "p"]]
    for rows in columns(results).values():
        if metric == results["metric"] or any(row["metrics"][metric]["values"] for row in rows):
            for row in rows:
                cell = row["metrics"][metric]
                delta = "baseline" if row is rows[0] else scale.delta(cell)
                grid.append(
                    [row["label"], _seeds(row, cell), scores[row["label"]], delta, p_value(cell)]
                )
    return grid


def contrasts(results: Json) -> Grid:
    scale = Scale(results, results["metric"])
    grid = [["Row", "Against", f"Δ {scale.name} [95% CI]", "p"]]
    for each in results["contrasts"]:
        cell = each["metrics"][scale.metric]
        grid.append([each["second"], each["first"], scale.delta(cell), p_value(cell)])
    return grid


def main_effects(results: Json) -> Grid:
    scale = Scale(results, results["metric"])
    grid = [["Level", "Against", f"Δ {scale.name} [95% CI]", "p"]]
    for each in results["main_effects"]:
        level = ", ".join(filter(None, [each["level"], each["column"]]))
        grid.append([level, each["against"], scale.delta(each), p_value(each)])
    return grid


def speed(results: Json) -> Grid:
    scale = Scale(results, results["metric"])
    grid = [["Row", scale.title, "Batch 1, ms", "95th pct.", "Speed-up", "Sentences/s"]]
    for row in timed(results):
        found = row["speed"]
        faster, rate = found["speed_up"], found["sentences_per_second"]
        grid.append(
            [
                row["label"],
                scale.plain(row["metrics"][scale.metric]["mean"]),
                number(found["batch_1_ms"], 1),
                number(found["batch_1_p95_ms"], 1),
                Cell(f"{faster:.1f}×" if faster else NOTHING, faster),
                Cell(f"{rate:,.0f}", rate),
            ]
        )
    return grid


def by_length(results: Json) -> list[Grid]:
    """A table for each test set, since each has its own ranges and counts."""
    scale = Scale(results, results["metric"])
    grids: dict[tuple[str, ...], Grid] = {}
    for row in filter(lambda row: row["by_length"], results["rows"]):
        header = tuple(f"{x['words']} ({x['sentences']})" for x in row["by_length"])
        scores = (scale.plain(each["mean"]) for each in row["by_length"])
        grids.setdefault(header, [["Row", *header]]).append([row["label"], *scores])
    return list(grids.values())


def by_seed(results: Json) -> Grid:
    scale = Scale(results, results["metric"])
    grid = [["Row", "Seeds", "Test scores", "Validation mean"]]
    for row in results["rows"]:
        scores = ", ".join(map(scale.plain, row["metrics"][scale.metric]["values"])) or NOTHING
        seeds = ", ".join(str(seed) for seed in row["seeds"] if seed is not None) or NOTHING
        valid = scale.plain((row["valid"] or {}).get(scale.metric))
        grid.append([row["label"], seeds, scores, valid])
    return grid


def outputs(results: Json) -> Grid:
    keys = dict.fromkeys(key for row in results["rows"] for key in row["outputs"] or {})
    grid = [["Row", *(OUTPUTS.get(key, key) for key in keys)]]
    for row in results["rows"]:
        grid.append([row["label"], *(number((row["outputs"] or {}).get(key)) for key in keys)])
    return grid


def legend(results: Json) -> str:
    is_wide = len(columns(results)) > 1
    cells = _tests(results)
    what = (
        Scale(results, results["metric"]).name + " on the test sets" if is_wide else "Test scores"
    )
    text = f"{what}: mean ± standard deviation over seeds.{_training_length(results)}"
    if any(cell["interval"] for cell in cells):
        text += (
            f" Δ is the difference from the first row{' in its column' * is_wide}. Its interval "
            "and p come from a t test that counts the noise of both the seeds and the test "
            "sentences. p is Holm-corrected over the comparisons and the interval is not; "
            "* marks p < 0.05."
        )
    if any(cell["paired"] for cell in cells):
        text += " Rows that share a trained model are paired by seed."
    if any(cell["counts_seeds"] is False for cell in cells):
        text += " † One seed: the noise of the sentences only."
    text += withheld_legend(results)
    if results["quoted"]:
        text += " ‡ Quoted, and neither measured nor tested here."
    if counts := sorted({row["tuned"]["trials"] for row in results["rows"] if row["tuned"]}):
        trials = " or ".join(map(str, counts))
        text += (
            f" Each row was tuned in {trials} trials on validation data, with a seed of their own."
        )
    return text


def withheld_legend(results: Json) -> str:
    marked = [cell for cell in _tests(results) if cell["withheld"] and cell["counts_seeds"]]
    reasons = dict.fromkeys(WITHHELD[cell["withheld"]["verdict"]] for cell in marked)
    return f" § No verdict, since {', or '.join(reasons)}." if reasons else ""


def _tests(results: Json) -> list[Json]:
    pairs = results["rows"] + results["contrasts"]
    return [
        *(cell for each in pairs for cell in each["metrics"].values()),
        *results["main_effects"],
    ]


def _training_length(results: Json) -> str:
    known = [row["epochs"] for row in results["rows"] if row["epochs"] is not None]
    if not known:
        return ""
    least, most = f"{min(known):.3g}", f"{max(known):.3g}"
    if least != most:
        return f" Training lasted {least} to {most} epochs, by row."
    return f" Training lasted {most} epoch{'s' * (most != '1')}."


def speed_legend(results: Json) -> str:
    hardware = "; ".join(dict.fromkeys(row["speed"]["hardware"] for row in timed(results)))
    return (
        f"Each row's first run, timed in turns on {hardware}. The speed-up is of the median "
        "latency at batch 1; sentences per second are at a large batch."
    )


def signatures(results: Json, metrics: Iterable[str]) -> list[str]:
    """Where rows were scored in several ways, each way names its columns or rows."""
    lines = []
    for metric in metrics:
        ways: dict[str, list[str]] = {}
        for row in results["rows"]:
            if signature := row["metrics"][metric]["signature"]:
                ways.setdefault(signature, []).append(row["column"] or row["label"])
        for signature, users in ways.items():
            whose = f" ({'; '.join(dict.fromkeys(users))})" * (len(ways) > 1)
            lines.append(f"{metric}{whose}: {signature}")
    return lines


def _side_by_side(results: Json) -> Grid:
    scale = Scale(results, results["metric"])
    lines = list(dict.fromkeys(row["line"] for row in results["rows"]))
    quoted = list(dict.fromkeys(each["label"] for each in results["quoted"]))
    grid = [["Row"], *([line] for line in lines), *([f"{label} ‡"] for label in quoted)]
    scores = _scores(results, scale)
    for column, rows in columns(results).items():
        theirs = {x["label"]: x for x in results["quoted"] if x["column"] == column}
        own = {row["line"]: scores[row["label"]] for row in rows}
        own_quotes = [
            _as_quoted(theirs[x], scale.metric) if x in theirs else NOTHING for x in quoted
        ]
        _append(grid, column or "", [*(own.get(line, NOTHING) for line in lines), *own_quotes])
        if len(lines) > 1:
            deltas: dict[str, str] = {
                row["line"]: scale.delta(row["metrics"][scale.metric], marked=True) for row in rows
            }
            deltas[rows[0]["line"]] = "baseline"
            _append(
                grid, DELTA, [*(deltas.get(x, NOTHING) for x in lines), *[NOTHING] * len(quoted)]
            )
    return grid


def _scores(results: Json, scale: Scale, spread: bool = True) -> dict[str, Cell]:
    """By label. The best are marked among the rows that were compared with one baseline."""
    cells = {}
    better: Callable[..., float] = min if scale.lower_is_better else max
    for baseline, *others in columns(results).values():
        compared = [row for row in others if row["metrics"][scale.metric]["delta"] is not None]
        rivals = {x["label"]: x["metrics"][scale.metric]["mean"] for x in [baseline, *compared]}
        best = scale.plain(better(rivals.values())) if compared else None
        for row in (baseline, *others):
            cell = row["metrics"][scale.metric]
            text = scale.with_sd(cell) if spread else scale.plain(cell["mean"])
            if spread and cell["mean"] is None and row["failed"]:
                text = "failed"
            elif spread and row["missing"] and row["column"] and cell["mean"] is not None:
                text += f" ({_seeds(row, cell)})"
            is_best = row["label"] in rivals and scale.plain(cell["mean"]) == best
            cells[row["label"]] = Cell(text, cell["mean"], is_best)
    return cells


def _append(grid: Grid, header: str, cells: Iterable[str]) -> None:
    for line, cell in zip(grid, [header, *cells], strict=True):
        line.append(cell)


def _as_quoted(quoted: Json, metric: str) -> Cell:
    """With no more digits than it was given."""
    value = quoted["metrics"].get(metric)
    return Cell(NOTHING if value is None else str(value), value)


def _seeds(row: Json, cell: Json) -> Cell:
    done, asked = len(cell["values"]), len(row["runs"]) + len(row["missing"])
    failed = f", {len(row['failed'])} failed" if row["failed"] else ""
    return Cell(f"{done}/{asked}{failed}" if done < asked else str(done), done)
