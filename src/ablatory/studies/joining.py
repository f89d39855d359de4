"""Several tables as one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ablatory.analysis.documents import CUMULATIVE
from ablatory.analysis.table import Row, StudyTable, full_label, unused_line
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.reports.requests import rows_named
from ablatory.studies.grouping import UNSAID

UNNAMED = "runs"
"""The name of a table that was made of stored runs."""


def joined(tables: Sequence[StudyTable], variant_of: Callable[[Row], Json | None]) -> StudyTable:
    """Return the first table with everyone's rows. More seeds of a variant join its row."""
    first, *others = tables
    rows = [_moved(row, first) for row in first.rows]
    variants = list(map(variant_of, rows))
    for table, row in [(each, row) for each in others for row in each.rows]:
        variant = variant_of(row)
        alike = (x for x, theirs in zip(rows, variants, strict=True) if theirs == variant)
        if twin := next((x for x in alike if _can_join(x, row, trained=bool(variant))), None):
            _add_seeds(twin, row)
        else:
            rows.append(_beside(_moved(row, table), table, rows))
            variants.append(variant)
    columns = list(dict.fromkeys(row.column for row in rows))
    rows.sort(key=lambda row: columns.index(row.column))
    _tell_runs_apart(rows)
    notes = [note for table in tables for note in table.notes]
    question = None if others else first.question
    directions = {name: x for table in tables[::-1] for name, x in table.directions.items()}
    first = first if len(rows) == len(first.rows) else replace(first, design=None)
    return replace(
        first, directions=directions, rows=rows, question=question, half_width=None, notes=notes
    )


def with_baseline(table: StudyTable, name: str | int) -> StudyTable:
    chosen = {row.label for row in rows_named(name, table.rows)}
    columns = list(table.columns)
    rows = sorted(table.rows, key=lambda x: (columns.index(x.column), x.label not in chosen))
    is_moved = [row.label for row in rows] != [row.label for row in table.rows]
    # A cumulative table is read row against row, which another order would falsify.
    design = None if is_moved and table.design == CUMULATIVE else table.design
    return replace(table, rows=rows, design=design)


def _can_join(row: Row, other: Row, trained: bool) -> bool:
    """Say whether two rows are one: shared seeds gave the same outputs, and no file is new."""
    if not trained:
        return {x.id for x in other.replicates} <= {x.id for x in row.replicates}
    return all(
        ours.result.outputs == theirs.result.outputs
        for ours in row.replicates
        for theirs in other.replicates
        if ours.seed == theirs.seed and ours.result and theirs.result
    )


def _tell_runs_apart(rows: Sequence[Row]) -> None:
    """A folder keeps each run under its id, and one id gives other outputs on other hardware."""
    outputs: dict[str, str] = {}
    for each in (each for row in rows for each in row.replicates):
        if each.result and outputs.setdefault(each.id, each.result.outputs) != each.result.outputs:
            each.id += f"_{each.result.outputs[:6]}"


def _add_seeds(row: Row, other: Row) -> None:
    finished = {each.seed: each for each in row.replicates if each.result}
    seeds = {each.seed: each for each in (*row.replicates, *other.replicates)} | finished
    if len(seeds) > len(row.replicates) and row.command and other.command:
        row.command = row.command.replace(_listed(row), f"seed={','.join(map(str, seeds))}")
    row.replicates = list(seeds.values())


def _listed(row: Row) -> str:
    return f"seed={','.join(str(each.seed) for each in row.replicates)}"


def _moved(row: Row, table: StudyTable) -> Row:
    """Return a copy of the row whose link to its tuning leads to the old report's folder."""
    if not row.tuned:
        return replace(row)
    return replace(row, tuned={**row.tuned, "report": f"../{table.name}/{row.tuned['report']}"})


def _beside(row: Row, table: StudyTable, rows: list[Row]) -> Row:
    """Return the row in the column of its test set, with a label that is unique there."""
    peers = [
        x for x in rows if x.results and row.results and x.results[0].has_test_of(row.results[0])
    ]
    column, line = (peers[0].column if peers else row.column), row.line
    if (column is None) != (rows[0].column is None):
        raise InputError(
            f"'{row.label}' has no place in the first table's columns; report on it apart"
        )
    if table.name == UNNAMED:
        baseline = next((x for x in rows if x.column == column), rows[0])
        own = [x for x in row.overrides if x not in baseline.overrides and not UNSAID.match(x)]
        line = " ".join(own) or f"run {row.replicates[0].id[:7]}"
    if any((line, column) == (x.line, x.column) for x in rows):
        line += f" [{row.replicates[0].id[:7] if table.name == UNNAMED else table.name}]"
    line = unused_line(line, column, rows)
    # It is no part of the first table's grid, and was timed at another sitting.
    return replace(
        row,
        label=full_label(line, column),
        line=line,
        column=column,
        levels={},
        speed=None,
        group=None,
    )


def plain_variant(row: Row) -> Json | None:
    """Return what a row's seeds share, as far as a report's folder tells."""
    for each in row.replicates:
        if each.result and (made := each.result.provenance) and each.config:
            code = [
                {x: y for x, y in step.items() if x != "ablatory"} for step in made.code.values()
            ]
            return each.config | {"seed": None, "own code": [code, made.unspelt]}
    return None
