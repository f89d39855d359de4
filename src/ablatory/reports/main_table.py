"""A study's main table, with the columns, groups and digits that its layout asks for."""

from collections.abc import Iterator, Sequence

from ablatory.analysis.cells import NOTHING, Cell, Grid, GroupName, Scale, millions, p_value
from ablatory.analysis.documents import SCREENING, Quoted, RowSummary, Summary
from ablatory.reports.tables import DELTA, columns, other_metrics, scores, seeds

TUNED = "Tuned to"
Column = list[str]
"""Its heading, a cell for each row, and one for each quoted figure."""


def overview(results: Summary, for_paper: bool = False) -> Grid:
    """Return the leading metric with its test, and the means of the others; or else the columns.

    A paper's caption gives the number of seeds, if all rows have the same.
    """
    is_wide = len(columns(results)) > 1
    rows = list({row["line"]: row for row in reversed(results["rows"])}.values())
    rows = sorted(rows, key=results["rows"].index) if is_wide else results["rows"]
    quoted = list(dict.fromkeys(each["label"] for each in results["quoted"]))
    names = [row["line" if is_wide else "label"] for row in rows]
    found: dict[str, list[Column]] = {
        "row": [["Row", *names, *(f"{label} ‡" for label in quoted)]],
        "settings": list(_settings(results, rows, len(quoted))),
    }
    found |= _side_by_side(results, names, quoted) if is_wide else _measured(results)
    chosen = [x for x in results["layout"].get("columns", []) if x in found]
    if chosen and "settings" not in chosen:
        chosen.insert("row" in chosen, "settings")
    if not chosen:
        counts = set(found["seeds"][0][1 : 1 + len(rows)]) if "seeds" in found else set()
        is_said = for_paper and len(counts) == 1 and counts.pop().isdigit()
        chosen = [x for x in found if not (x == "seeds" and is_said)]
        chosen = [x for x in chosen if not is_wide or x not in other_metrics(results)]
    listed = [found["row"][0], *(x for name in chosen if name != "row" for x in found[name])]
    height = len(listed[0])
    grid = [list(x) for x in zip(*(x + [NOTHING] * (height - len(x)) for x in listed), strict=True)]
    has_labels = "row" in chosen or not found["settings"]
    return _grouped(grid, [row["group"] for row in rows] + [None] * len(quoted), has_labels)


def _settings(results: Summary, rows: Sequence[RowSummary], quoted: int) -> Iterator[Column]:
    for key, heading in results["layout"].get("settings", {}).items():
        first, *others = (row["settings"][key] or NOTHING for row in rows)
        yield [heading, first, *("" if x == first else x for x in others), *[""] * quoted]


def _measured(results: Summary) -> dict[str, list[Column]]:
    rows, scale = results["rows"], Scale.of(results, results["metric"])
    cells = [row["metrics"][scale.metric] for row in rows]

    def of_metric(name: str) -> Column:
        own = Scale.of(results, name)
        measured = scores(results, own, spread=name == scale.metric).values()
        return [own.title, *measured, *(_as_quoted(x, name) for x in results["quoted"])]

    found = {"seeds": ["Seeds", *map(seeds, rows, cells)], scale.metric: of_metric(scale.metric)}
    if results["design"] != SCREENING:
        is_marked = "p" not in results["layout"].get("columns", ["p"])
        found["delta"] = [DELTA, "baseline", *(scale.delta(x, is_marked) for x in cells[1:])]
        found["p"] = ["p", *map(p_value, cells)]
    found |= {name: of_metric(name) for name in other_metrics(results)}
    if any(row["parameters"] for row in rows):
        found["params"] = ["Params", *(millions(row["parameters"]) for row in rows)]
    if "trainable_parameters" in rows[0]:
        found["trainable"] = ["Trainable", *(millions(x["trainable_parameters"]) for x in rows)]
    if any(row["matched"] for row in rows):
        found["matched"] = ["Matched by", *(row["matched"] or NOTHING for row in rows)]
    if any(row["tuned"] for row in rows):
        chosen = (" ".join(x["tuned"]["chosen"]) if x["tuned"] else NOTHING for x in rows)
        found["tuned"] = [TUNED, *chosen]
    return {name: [column] for name, column in found.items()}


def _side_by_side(
    results: Summary, lines: Sequence[str], quoted: Sequence[str]
) -> dict[str, list[Column]]:
    """Return for each metric its columns, in the leading one with their differences."""
    shown, found = results["layout"].get("columns", ["delta"]), dict[str, list[Column]]()
    has_deltas = len(lines) > 1 and "delta" in shown and results["design"] != SCREENING
    for metric in [results["metric"], *other_metrics(results)]:
        scale, is_leading = Scale.of(results, metric), metric == results["metric"]
        cells, found[metric] = scores(results, scale, spread=is_leading), []
        for column, rows in columns(results).items():
            theirs = {x["label"]: x for x in results["quoted"] if x["column"] == column}
            own = {row["line"]: cells[row["label"]] for row in rows}
            quotes = [_as_quoted(theirs[x], metric) if x in theirs else NOTHING for x in quoted]
            heading = f"{column}" + f", {scale.title}" * (not is_leading)
            found[metric].append([heading, *(own.get(x, NOTHING) for x in lines), *quotes])
            if is_leading and has_deltas:
                deltas: dict[str, str] = {
                    row["line"]: scale.delta(row["metrics"][metric], marked=True) for row in rows
                }
                deltas[rows[0]["line"]] = "baseline"
                found[metric].append([DELTA, *(deltas.get(x, NOTHING) for x in lines)])
    return found


def _grouped(grid: Grid, groups: Sequence[str | None], has_labels: bool) -> Grid:
    """Put each heading above its rows, or where rows show no labels, beside the first."""
    header, *lines = grid
    found = [header if has_labels else ["", *header[1:]]]
    for before, group, line in zip([None, *groups], groups, lines, strict=False):
        if group and not has_labels:
            line[0] = GroupName(group) if group != before else ""
        elif group != before:
            if group:
                found.append([GroupName(group), *[""] * (len(header) - 1)])
            else:
                line[0] = GroupName(line[0])
        found.append(line)
    return found


def _as_quoted(quoted: Quoted, metric: str) -> Cell:
    """Write a figure with no more digits than it was given."""
    value = quoted["metrics"].get(metric)
    return Cell(NOTHING if value is None else str(value).replace("-", "−", value < 0), value)
