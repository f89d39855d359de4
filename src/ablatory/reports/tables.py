"""A study's tables and their legends, the same for every format."""

from collections.abc import Callable, Iterable

from ablatory.analysis.cells import NOTHING, Cell, Grid, Scale, millions, number, p_value
from ablatory.analysis.documents import Comparison, Quoted, RowSummary, Score, Summary

DELTA, TUNED = "Δ [95% CI]", "Tuned to"
WITHHELD = {
    "no spread": "the seeds gave the same result",
    "faulty outputs": "some outputs look unfinished or out of order",
    "not learnt": "the row compared with has hardly learnt",
    "seeds failed": "seeds failed",
    "collapsed": "a row collapsed, perhaps only from the shared learning rate",
}


def columns(results: Summary) -> dict[str | None, list[RowSummary]]:
    grouped: dict[str | None, list[RowSummary]] = {}
    for row in results["rows"]:
        grouped.setdefault(row["column"], []).append(row)
    return grouped


def other_metrics(results: Summary) -> list[str]:
    return [name for name in results["signatures"] if name != results["metric"]]


def timed(results: Summary) -> list[RowSummary]:
    return [row for row in results["rows"] if row["speed"]["batch_1_ms"]]


def overview(results: Summary) -> Grid:
    """Return the leading metric with its test, and the means of the others; or else the columns."""
    if len(columns(results)) > 1:
        return _side_by_side(results)
    rows, others = results["rows"], other_metrics(results)
    grid = comparison(results, results["metric"])
    for scale in (Scale.of(results, name) for name in others):
        _append(grid, scale.title, _scores(results, scale, spread=False).values())
    if any(row["parameters"] for row in rows):
        _append(grid, "Params", (millions(row["parameters"]) for row in rows))
    if "trainable_parameters" in rows[0]:
        _append(grid, "Trainable", (millions(row["trainable_parameters"]) for row in rows))
    if any(row["tuned"] for row in rows):
        _append(
            grid, TUNED, (" ".join(x["tuned"]["chosen"]) if x["tuned"] else NOTHING for x in rows)
        )
    for quoted in results["quoted"]:
        leading, *rest = (_as_quoted(quoted, name) for name in [results["metric"], *others])
        line = [f"{quoted['label']} ‡", NOTHING, leading, NOTHING, NOTHING, *rest]
        grid.append(line + [NOTHING] * (len(grid[0]) - len(line)))
    return grid


def comparison(results: Summary, metric: str) -> Grid:
    scale = Scale.of(results, metric)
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


def contrasts(results: Summary) -> Grid:
    scale = Scale.of(results, results["metric"])
    grid = [["Row", "Against", f"Δ {scale.name} [95% CI]", "p"]]
    for each in results["contrasts"]:
        cell = each["metrics"][scale.metric]
        grid.append([each["second"], each["first"], scale.delta(cell), p_value(cell)])
    return grid


def main_effects(results: Summary) -> Grid:
    scale = Scale.of(results, results["metric"])
    grid = [["Level", "Against", f"Δ {scale.name} [95% CI]", "p"]]
    for each in results["main_effects"]:
        level = ", ".join(filter(None, [each["level"], each["column"]]))
        grid.append([level, each["against"], scale.delta(each), p_value(each)])
    return grid


def speed(results: Summary) -> Grid:
    scale = Scale.of(results, results["metric"])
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


def by_length(results: Summary) -> list[Grid]:
    """Return a table for each test set, since each has its own ranges and counts."""
    scale = Scale.of(results, results["metric"])
    grids: dict[tuple[str, ...], Grid] = {}
    for row in filter(lambda row: row["by_length"], results["rows"]):
        header = tuple(f"{x['words']} ({x['sentences']})" for x in row["by_length"])
        scores = (scale.plain(each["mean"]) for each in row["by_length"])
        grids.setdefault(header, [["Row", *header]]).append([row["label"], *scores])
    return list(grids.values())


def by_seed(results: Summary) -> Grid:
    scale = Scale.of(results, results["metric"])
    grid = [["Row", "Seeds", "Test scores", "Validation mean"]]
    for row in results["rows"]:
        scores = ", ".join(map(scale.plain, row["metrics"][scale.metric]["values"])) or NOTHING
        seeds = ", ".join(str(seed) for seed in row["seeds"] if seed is not None) or NOTHING
        valid = scale.plain((row["valid"] or {}).get(scale.metric))
        grid.append([row["label"], seeds, scores, valid])
    return grid


def legend(results: Summary) -> str:
    is_wide = len(columns(results)) > 1
    cells, examples = _tests(results), f"{results['wording']['example']}s"
    by_example = results["metric"] in results["by_example"]
    noise = f"both the seeds and the test {examples}" if by_example else "the seeds"
    what = (
        Scale.of(results, results["metric"]).name + " on the test sets"
        if is_wide
        else "Test scores"
    )
    text = f"{what}: mean ± standard deviation over seeds.{_training_length(results)}"
    if any(cell["interval"] for cell in cells):
        text += (
            f" Δ is the difference from the first row{' in its column' * is_wide}. Its interval "
            f"and p come from a t test that counts the noise of {noise}. "
            "p is Holm-corrected over the comparisons and the interval is not; "
            "* marks p < 0.05."
        )
    if any(cell["paired"] for cell in cells):
        text += " Rows that share a trained model are paired by seed."
    if any(cell["counts_seeds"] is False for cell in cells):
        text += f" † One seed: the noise of the {examples} only." if by_example else " † One seed."
    text += withheld_legend(results)
    if results["quoted"]:
        text += " ‡ Quoted, and neither measured nor tested here."
    if counts := sorted({row["tuned"]["trials"] for row in results["rows"] if row["tuned"]}):
        trials = " or ".join(map(str, counts))
        text += (
            f" Each row was tuned in {trials} trials on validation data, with a seed of their own."
        )
    return text


def withheld_legend(results: Summary) -> str:
    marked = [
        x["withheld"]["verdict"] for x in _tests(results) if x["withheld"] and x["counts_seeds"]
    ]
    reasons = dict.fromkeys(WITHHELD.get(each, "the test set is too small") for each in marked)
    return f" § No verdict, since {', or '.join(reasons)}." if reasons else ""


def _tests(results: Summary) -> list[Comparison]:
    return [
        *(cell for row in results["rows"] for cell in row["metrics"].values()),
        *(cell for each in results["contrasts"] for cell in each["metrics"].values()),
        *results["main_effects"],
    ]


def _training_length(results: Summary) -> str:
    known = [row["epochs"] for row in results["rows"] if row["epochs"] is not None]
    if not known:
        return ""
    least, most = f"{min(known):.3g}", f"{max(known):.3g}"
    if least != most:
        return f" Training lasted {least} to {most} epochs, by row."
    return f" Training lasted {most} epoch{'s' * (most != '1')}."


def speed_legend(results: Summary) -> str:
    hardware = "; ".join(dict.fromkeys(row["speed"]["hardware"] for row in timed(results)))
    return (
        f"Each row's first run, timed in turns on {hardware}. The speed-up is of the median "
        "latency at batch 1; sentences per second are at a large batch."
    )


def signatures(results: Summary, metrics: Iterable[str]) -> list[str]:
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


def _side_by_side(results: Summary) -> Grid:
    scale = Scale.of(results, results["metric"])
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


def _scores(results: Summary, scale: Scale, spread: bool = True) -> dict[str, Cell]:
    """Return the cells by label. The best of those that share a baseline are marked."""
    cells = {}
    better: Callable[..., float] = min if scale.lower_is_better else max
    for baseline, *others in columns(results).values():
        compared = [row for row in others if row["metrics"][scale.metric]["delta"] is not None]
        rivals = {x["label"]: x["metrics"][scale.metric]["mean"] for x in [baseline, *compared]}
        has_best = compared and scale.lower_is_better is not None
        best = scale.plain(better(rivals.values())) if has_best else None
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


def _as_quoted(quoted: Quoted, metric: str) -> Cell:
    """Write a figure with no more digits than it was given."""
    value = quoted["metrics"].get(metric)
    return Cell(NOTHING if value is None else str(value), value)


def _seeds(row: RowSummary, cell: Score) -> Cell:
    done, asked = len(cell["values"]), len(row["runs"]) + len(row["missing"])
    failed = f", {len(row['failed'])} failed" if row["failed"] else ""
    return Cell(f"{done}/{asked}{failed}" if done < asked else str(done), done)
