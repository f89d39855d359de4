"""Several tables as one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.reporting.layout import Layout, Row, full_label, unused_line
from ablatory.reporting.requests import rows_named
from ablatory.studies.grouping import UNSAID

UNNAMED = "runs"
"""The name of a table that was made of stored runs."""


def joined(layouts: Sequence[Layout], recipe_of: Callable[[Row], Json | None]) -> Layout:
    """The first one's settings, with everyone's rows. More seeds of a recipe join its row."""
    first, *others = layouts
    rows = [_moved(row, first) for row in first.rows]
    recipes = list(map(recipe_of, rows))
    for layout, row in [(each, row) for each in others for row in each.rows]:
        recipe = recipe_of(row)
        alike = (x for x, theirs in zip(rows, recipes, strict=True) if theirs == recipe)
        if twin := next((x for x in alike if _can_join(x, row, trained=bool(recipe))), None):
            _add_seeds(twin, row)
        else:
            rows.append(_beside(_moved(row, layout), layout, rows))
            recipes.append(recipe)
    columns = list(dict.fromkeys(row.column for row in rows))
    rows.sort(key=lambda row: columns.index(row.column))
    _tell_runs_apart(rows)
    notes = [note for layout in layouts for note in layout.notes]
    question = None if others else first.question
    return replace(first, rows=rows, question=question, half_width=None, notes=notes)


def with_baseline(layout: Layout, name: str | int) -> Layout:
    chosen = {row.label for row in rows_named(name, layout.rows)}
    columns = list(layout.columns)
    rows = sorted(layout.rows, key=lambda x: (columns.index(x.column), x.label not in chosen))
    return replace(layout, rows=rows)


def _can_join(row: Row, other: Row, trained: bool) -> bool:
    """A seed that both have must have given the same outputs. Files must be there already."""
    if not trained:
        return {x.id for x in other.replicates} <= {x.id for x in row.replicates}
    return all(
        ours.record.outputs == theirs.record.outputs
        for ours in row.replicates
        for theirs in other.replicates
        if ours.seed == theirs.seed and ours.record and theirs.record
    )


def _tell_runs_apart(rows: Sequence[Row]) -> None:
    """A folder keeps each run under its id, and one id gives other outputs on other hardware."""
    outputs: dict[str, str] = {}
    for each in (each for row in rows for each in row.replicates):
        if each.record and outputs.setdefault(each.id, each.record.outputs) != each.record.outputs:
            each.id += f"_{each.record.outputs[:6]}"


def _add_seeds(row: Row, other: Row) -> None:
    finished = {each.seed: each for each in row.replicates if each.record}
    seeds = {each.seed: each for each in (*row.replicates, *other.replicates)} | finished
    if len(seeds) > len(row.replicates) and row.command and other.command:
        row.command = row.command.replace(_listed(row), f"seed={','.join(map(str, seeds))}")
    row.replicates = list(seeds.values())


def _listed(row: Row) -> str:
    return f"seed={','.join(str(each.seed) for each in row.replicates)}"


def _moved(row: Row, layout: Layout) -> Row:
    """The new folder stands beside the old one, which keeps the tuning's reports."""
    tuned = row.tuned and row.tuned | {"report": f"../{layout.name}/{row.tuned['report']}"}
    return replace(row, tuned=tuned)


def _beside(row: Row, layout: Layout, rows: list[Row]) -> Row:
    """With the column of its test set, and a label that tells it from the others there."""
    peers = [
        x for x in rows if x.records and row.records and x.records[0].has_test_of(row.records[0])
    ]
    column, line = (peers[0].column if peers else row.column), row.line
    if (column is None) != (rows[0].column is None):
        raise InputError(
            f"'{row.label}' has no place in the first table's columns; report on it apart"
        )
    if layout.name == UNNAMED:
        baseline = next((x for x in rows if x.column == column), rows[0])
        own = [x for x in row.overrides if x not in baseline.overrides and not x.startswith(UNSAID)]
        line = " ".join(own) or f"run {row.replicates[0].id[:7]}"
    if any((line, column) == (x.line, x.column) for x in rows):
        line += f" [{row.replicates[0].id[:7] if layout.name == UNNAMED else layout.name}]"
    line = unused_line(line, column, rows)
    # It is no part of the first table's grid, and was timed at another sitting.
    return replace(
        row, label=full_label(line, column), line=line, column=column, levels={}, speed=None
    )
