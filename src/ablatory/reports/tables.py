"""The tables beside a study's main one, the same for every format."""

from ablatory.analysis.cells import NOTHING, Cell, Grid, Scale, number, p_value
from ablatory.analysis.documents import RowSummary, Score, Summary

DELTA = "Δ [95% CI]"


def columns(results: Summary) -> dict[str | None, list[RowSummary]]:
    grouped: dict[str | None, list[RowSummary]] = {}
    for row in results["rows"]:
        grouped.setdefault(row["column"], []).append(row)
    return grouped


def other_metrics(results: Summary) -> list[str]:
    return [name for name in results["signatures"] if name != results["metric"]]


def timed(results: Summary) -> list[RowSummary]:
    return [row for row in results["rows"] if row["speed"]["batch_1_ms"]]


def comparison(results: Summary, metric: str) -> Grid:
    scale = Scale.of(results, metric)
    cells, grid = scores(results, scale), [["Row", "Seeds", scale.title, DELTA, "p"]]
    for rows in columns(results).values():
        if metric == results["metric"] or any(row["metrics"][metric]["values"] for row in rows):
            for row in rows:
                cell = row["metrics"][metric]
                delta = "baseline" if row is rows[0] else scale.delta(cell)
                grid.append(
                    [row["label"], seeds(row, cell), cells[row["label"]], delta, p_value(cell)]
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


def interactions(results: Summary) -> Grid:
    scale = Scale.of(results, results["metric"])
    grid = [["Level", "With", f"Extra {scale.name} [95% CI]", "p"]]
    for each in results["interactions"]:
        for test in each["tests"]:
            one, other = test["levels"]
            other = ", ".join(filter(None, [other, each["column"]]))
            grid.append([one, other, scale.delta(test), p_value(test)])
    return grid


def aliases(results: Summary) -> list[str]:
    found = {x["factor"]: x["aliases"] for x in results["main_effects"] if x["aliases"]}
    return [f"{factor}: {', '.join(others)}" for factor, others in found.items()]


def speed(results: Summary) -> Grid:
    scale, rows = Scale.of(results, results["metric"]), timed(results)
    counts = {"passes": "Passes", "accepted": "Tokens a pass"}
    counts = {key: x for key, x in counts.items() if any(key in (y["outputs"] or {}) for y in rows)}
    grid = [["Row", scale.title, *counts.values()]]
    grid[0] += ["Batch 1, ms", "95th pct.", "Speed-up", "Sentences/s", "Batched speed-up"]
    for row in rows:
        found, rate = row["speed"], row["speed"]["sentences_per_second"]
        grid.append(
            [
                row["label"],
                scale.plain(row["metrics"][scale.metric]["mean"]),
                *(number((row["outputs"] or {}).get(key), 1) for key in counts),
                number(found["batch_1_ms"], 1),
                number(found["batch_1_p95_ms"], 1),
                _times(found["speed_up"], found["speed_up_range"]),
                Cell(f"{rate:,.0f}", rate),
                _times(found["batched_speed_up"], found["batched_speed_up_range"]),
            ]
        )
    return grid


def _times(ratio: float | None, ends: list[float] | None) -> Cell:
    digits = 2 if ratio and ratio < 2 else 1
    spread = f" ({ends[0]:.{digits}f}–{ends[1]:.{digits}f})" if ends and ends != [1, 1] else ""
    return Cell(f"{ratio:.{digits}f}×{spread}" if ratio else NOTHING, ratio)


def by_length(results: Summary) -> list[Grid]:
    """Return a table for each test set, since each has its own ranges and counts."""
    scale = Scale.of(results, results["metric"])
    grids: dict[tuple[str, ...], Grid] = {}
    for row in filter(lambda row: row["by_length"], results["rows"]):
        header = tuple(f"{x['words']} ({x['sentences']})" for x in row["by_length"])
        means = (scale.plain(each["mean"]) for each in row["by_length"])
        grids.setdefault(header, [["Row", *header]]).append([row["label"], *means])
    return list(grids.values())


def by_seed(results: Summary) -> Grid:
    scale = Scale.of(results, results["metric"])
    is_test = "split" not in results["layout"]
    grid = [["Row", "Seeds", *(["Test scores", "Validation mean"] if is_test else ["Scores"])]]
    for row in results["rows"]:
        each = ", ".join(map(scale.plain, row["metrics"][scale.metric]["values"])) or NOTHING
        numbers = ", ".join(str(seed) for seed in row["seeds"] if seed is not None) or NOTHING
        valid = scale.plain((row["valid"] or {}).get(scale.metric))
        grid.append([row["label"], numbers, each, *[valid] * is_test])
    return grid


def scores(results: Summary, scale: Scale, spread: bool = True) -> dict[str, Cell]:
    """Return each row's cell by its label."""
    cells = {}
    for row in results["rows"]:
        cell = row["metrics"][scale.metric]
        text = scale.with_sd(cell) if spread else scale.plain(cell["mean"])
        if spread and cell["mean"] is None and row["failed"]:
            text = "failed"
        elif spread and row["missing"] and row["column"] and cell["mean"] is not None:
            text += f" ({seeds(row, cell)})"
        cells[row["label"]] = Cell(text, cell["mean"], cell["best"])
    return cells


def seeds(row: RowSummary, cell: Score) -> Cell:
    done, asked = len(cell["values"]), len(row["runs"]) + len(row["missing"])
    failed = f", {len(row['failed'])} failed" if row["failed"] else ""
    return Cell(f"{done}/{asked}{failed}" if done < asked else str(done), done)
