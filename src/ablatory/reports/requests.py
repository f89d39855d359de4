"""Finds the rows and columns that a user's contrasts, quoted figures and baseline name."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from ablatory.analysis.documents import Quoted
from ablatory.analysis.table import Row
from ablatory.errors import InputError, unknown
from ablatory.files import Json
from ablatory.notices import warn

USUAL_EXAMPLES = 4


def rows_named(name: str | int, rows: Sequence[Row]) -> list[Row]:
    """Find a row in each column, by its label, its place from 1, or some of its label's words."""
    lines = list(dict.fromkeys(row.line for row in rows))
    if found := [row for row in rows if str(name) in (row.label, row.line)]:
        return found
    if isinstance(name, int) and 1 <= name <= len(lines):
        return rows_named(lines[name - 1], rows)
    by_run = {row.line for row in rows for x in row.replicates if x.id.startswith(str(name) or "-")}
    fitting = [line for line in lines if set(str(name).split() or [""]) <= set(line.split())]
    if len(fitting := fitting or sorted(by_run)) > 1:
        raise InputError(
            f"'{name}' could be {len(fitting)} rows, such as {' and '.join(map(repr, fitting[:2]))}"
        )
    if not fitting:
        raise unknown("row", str(name), lines)
    return rows_named(fitting[0], rows)


def find_contrasts(
    pairs: Sequence[Sequence[str | int]], rows: Sequence[Row]
) -> list[tuple[str, str]]:
    """Return the pairs' labels. A pair that the table tests anyway is not tested twice."""
    baselines = {row.column: row for row in reversed(rows)}
    found = {frozenset([baselines[row.column].label, row.label]): ("", "") for row in rows}
    usual = len(found)
    for pair in pairs:
        firsts, seconds = (rows_named(name, rows) for name in pair)
        across = len(firsts) == len(seconds) == 1
        for first in firsts:
            for second in (row for row in seconds if across or row.column == first.column):
                if first is second:
                    raise InputError(f"the contrast {list(pair)} names one row twice")
                found.setdefault(
                    frozenset([first.label, second.label]), (first.label, second.label)
                )
    return list(found.values())[usual:]


def in_groups(groups: Mapping[str, Iterable[str | int]], rows: Sequence[Row]) -> list[Row]:
    """Return the rows under their headings, after those with none. The baseline stays first."""
    headings: dict[str, str] = {}
    for heading, names in groups.items():
        for name in names:
            # Typed factors multiply a named row.
            for row in [x for x in rows if x.levels.get("row") == name] or rows_named(name, rows):
                if headings.setdefault(row.label, heading) != heading:
                    raise InputError(f"'{row.line}' stands in two groups; keep it in one")
    columns = list(dict.fromkeys(row.column for row in rows))
    order = list(dict.fromkeys([headings.get(rows[0].label), None, *groups]))
    placed = [replace(row, group=headings.get(row.label)) for row in rows]
    return sorted(placed, key=lambda row: (columns.index(row.column), order.index(row.group)))


def find_quoted(
    quoted: dict[str, Json], labels: Sequence[str], metrics: Collection[str] | None
) -> list[Quoted]:
    """Each label has figures by metric. In a table with columns, it has them by column."""
    columns = {name: column for column in labels for name in _names(column)}
    found: list[Quoted] = []
    for label, figures in quoted.items():
        for name, values in figures.items() if columns else [("", figures)]:
            if columns and name not in columns and isinstance(values, dict):
                warn(f"'{label}' is quoted for '{name}', which is no column of this table")
                continue
            if not isinstance(values, dict):
                raise InputError(
                    f"quoted: '{label}' needs its figures by column, as "
                    f"{{{labels[0]}: {{{next(iter(metrics or ['METRIC']))}: 30.1}}}}"
                )
            for metric, value in values.items():
                if metrics and metric not in metrics:
                    raise unknown(f"metric quoted for '{label}':", metric, metrics)
                if type(value) not in (int, float) or not abs(value) < float("inf"):
                    raise InputError(f"quoted: the {metric} of '{label}' should be a number")
            found.append({"label": label, "column": columns.get(name), "metrics": values})
    return found


def _names(column: str) -> tuple[str, str]:
    return column, column.rpartition("=")[2]
