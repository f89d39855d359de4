"""What could mislead the reader of a table."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ablatory.analysis.cells import half_width
from ablatory.analysis.curves import orders_in_doubt
from ablatory.analysis.documents import SCREENING, SPLIT_NAMES, Comparison
from ablatory.analysis.doubts import COLLAPSED_BELOW, rising_metric
from ablatory.analysis.reporter import Reporter
from ablatory.analysis.table import Row, StudyTable
from ablatory.engine.result import Provenance
from ablatory.engine.store import Circumstances

PARAMETER_TOLERANCE = 0.05

Check = Callable[[list[Row]], Iterator[str]]


def warnings_of(table: StudyTable, own: Sequence[str]) -> list[str]:
    """Return the table's warnings, with the recipe's `own` among them."""
    rows = table.rows
    identical: Check = partial(_identical, table.reporter)
    in_columns = map(_in_each_column, (_no_baseline, _other_tests, _sizes, identical))
    found = [
        *_gaps(rows),
        *_one_seed(table),
        *_collapsed_seeds(table),
        *_faulty_outputs(table),
        *(text for check in in_columns for text in check(rows)),
        *own,
        *_mixtures([run.provenance for row in rows for run in row.runs if run.provenance]),
        *orders_in_doubt(table),
    ]
    return list(dict.fromkeys([*found, *table.notes]))


def too_wide(
    table: StudyTable, cells: list[Comparison], main_effects: Sequence[Comparison]
) -> Iterator[str]:
    """Warn of wide intervals. `cells` are the leading metric's tests of `table.pairs`."""
    if any(not (x.result or x.error) for row in table.rows for x in row.replicates):
        return
    halves = [(pair, half_width(cell), cell) for pair, cell in zip(table.pairs, cells, strict=True)]
    wanted = table.half_width or math.inf
    if wide := [
        f"'{b.label}' against '{a.label}' ({x:.2g})" for (a, b), x, _ in halves if x > wanted
    ]:
        yield (
            f"The half-width of the interval is above the {wanted:g} that was asked for: "
            f"{', '.join(wide)}. More seeds (study.max_seeds) narrow only the seeds' part of it; "
            "the rest needs a larger test set."
        )
    tested = main_effects if table.design == SCREENING else cells
    open_cells = (cell for cell in tested if not (cell["significant"] or cell["equivalent"]))
    undecided = list(filter(None, map(half_width, open_cells)))
    if table.margin and undecided and min(undecided) > table.margin:
        yield (
            f"The intervals without a verdict are ± {min(undecided):.2g} or wider, so this study "
            f"could hardly show a difference to lie within the margin of {table.margin:g}. "
            "That takes more seeds or a larger test set."
        )


def _in_each_column(check: Check) -> Check:
    def each(rows: list[Row]) -> Iterator[str]:
        for column in dict.fromkeys(row.column for row in rows):
            yield from check([row for row in rows if row.column == column])

    return each


def _gaps(rows: list[Row]) -> Iterator[str]:
    for row in rows:
        for error in dict.fromkeys(each.error for each in row.replicates if each.error):
            first, *more = (str(each.seed) for each in row.replicates if each.error == error)
            seeds = f"seeds {', '.join([first, *more])}" if more else f"seed {first}"
            yield f"'{row.label}', {seeds}, failed and {'are' if more else 'is'} left out: {error}"
        if row.copies:
            yield (
                f"'{row.label}' was given {row.copies + len(row.replicates)} files, of which "
                f"{len(row.replicates)} differ: a copy is no further seed, and is left out."
            )
        if row.tuned and (failed := row.tuned["failed"]):
            yield f"{failed} of {row.tuned['trials']} tuning trials failed in '{row.label}'."
    for name in dict.fromkeys(x for row in rows if row.tuned for x in row.tuned.get("at_edge", [])):
        some = [row for row in rows if row.tuned and name in row.tuned.get("at_edge", [])]
        yield f"In {row_names(some, rows)}, the tuned {name} lies at an edge of its space."
    replicates = [each for row in rows if not row.is_fixed for each in row.replicates]
    if waiting := sum(not each.result and not each.error for each in replicates):
        yield f"This table is partial: {waiting} of {len(replicates)} runs have not finished."


def _no_baseline(rows: list[Row]) -> Iterator[str]:
    if len(rows) > 1 and not rows[0].results:
        where = f"In '{rows[0].column}', the" if rows[0].column else "The"
        yield f"{where} baseline has no finished run, so no row is compared."


def _one_seed(table: StudyTable) -> Iterator[str]:
    rows = table.rows
    single = [row for row in rows if len(row.results) == 1 and not row.is_fixed]
    if single and len(rows) > 1 and table.design != SCREENING:
        by_example = any(x.examples for y in single[0].results for x in y.measurements.values())
        alone = (
            f"the noise of the {SPLIT_NAMES[table.layout.split]} {table.reporter.example}s alone"
        )
        counts = alone if by_example else "no noise"
        yield (
            f"Only one seed in {row_names(single, rows)}: comparisons there count {counts}, "
            "and none is marked as significant."
        )


def _collapsed_seeds(table: StudyTable) -> Iterator[str]:
    """Name the seeds that fell far below their row's best, since a mean hides them."""
    for row in table.rows if table.reporter.rate else ():
        metric = rising_metric(table, row)
        runs = ((each.seed, each.result.valid) for each in row.replicates if each.result)
        scores = {seed: valid[metric] for seed, valid in runs if metric in valid}
        best = max(scores.values(), default=0)
        if best > 0 and not table.reporter.has_not_learnt(row):
            for seed in (x for x in scores if scores[x] < COLLAPSED_BELOW * best):
                yield (
                    f"'{row.label}', seed {seed}, collapsed to a validation "
                    f"{table.reporter.title(metric)} of {scores[seed]:.3g}, where another seed has "
                    f"{best:.3g}. It counts in the mean; try a lower {table.reporter.rate}."
                )


def _other_tests(rows: list[Row]) -> Iterator[str]:
    finished = [row for row in rows if row.results]
    for row in finished[1:]:
        first, result = finished[0].results[0], row.results[0]
        if not result.has_test_of(first):
            yield f"'{row.label}' has another test set than '{finished[0].label}': not compared."
        for name, measured in result.measurements.items():
            if name in first.measurements and measured.method != first.measurements[name].method:
                yield f"'{row.label}' scores {name} as {measured.signature}: not compared."


def _sizes(rows: list[Row]) -> Iterator[str]:
    sizes = [(row, size) for row in rows for x in row.runs[:1] if (size := x.cost.parameters)]
    changes = [(row, size / sizes[0][1] - 1) for row, size in sizes[1:]]
    unequal = [
        f"'{row.label}' has {abs(change):.0%} {'more' if change > 0 else 'fewer'}"
        for row, change in changes
        if abs(change) > PARAMETER_TOLERANCE
    ]
    if unequal:
        others = "".join(f"; {each}" for each in unequal[1:])
        baseline = sizes[0][0].label
        yield f"{unequal[0]} parameters than '{baseline}'{others}. That may explain a difference."


def _identical(reporter: Reporter, rows: list[Row]) -> Iterator[str]:
    outputs = [(row, sorted(x.outputs for x in row.results)) for row in rows if row.results]
    firsts: dict[frozenset[str], Row] = {}
    for second, digests in outputs:
        first = firsts.setdefault(frozenset(digests), second)
        if first is not second and not reporter.should_agree(first, second):
            pair = f"'{first.label}' and '{second.label}' gave identical outputs"
            ours, theirs = _losses(first), _losses(second)
            if ours != theirs:
                yield f"{pair}, although their losses differ: the test set cannot tell them apart."
            else:
                yield pair + (": what differs between them changed nothing." if ours else ".")
    if alike := [row for row, digests in outputs if len(set(digests)) < len(digests)]:
        yield f"Seeds of {row_names(alike, rows)} gave identical outputs: too small a spread."


def _losses(row: Row) -> set[float]:
    """Return every loss that its runs reported."""
    points = (point for run in row.runs for point in (run.valid, *run.curve[-1:]))
    return {value for point in points for key, value in point.items() if key.endswith("loss")}


def _faulty_outputs(table: StudyTable) -> Iterator[str]:
    for row in table.rows:
        metrics = {name for result in row.results for name in result.measurements}
        found = {fault for name in metrics for each in table.faults(row, name) for fault in each}
        for fault in filter(found.__contains__, table.reporter.faults):
            yield f"The outputs of '{row.label}' {table.reporter.faults[fault]}."


def _mixtures(runs: Sequence[Provenance]) -> Iterator[str]:
    aspects: dict[str, Callable[[Circumstances], object]] = {
        "on different hardware": lambda context: context["hardware"],
        "with different versions of torch": lambda context: context["libraries"].get("torch"),
        "on different numbers of devices": lambda context: context.get("devices", 1),
        "in different precisions": lambda context: context.get("precision"),
    }
    for aspect, value_of in aspects.items():
        if len(values := sorted({str(value_of(run.context)) for run in runs} - {"None"})) > 1:
            yield f"The runs were trained {aspect}: {', '.join(values)}."
    versions = defaultdict(set)
    for run in runs:
        for step, code in run.code.items():
            for package, fingerprints in code.items():
                versions[step, package].update(fingerprints.split("+"))
    if any(len(found) > 1 for found in versions.values()):
        yield "Different versions of the code made these runs; --fresh remakes the older ones."


def row_names(some: list[Row], rows: list[Row]) -> str:
    """Name some of the rows. A column's name stands for its own when all of them are meant."""
    meant = {row.label for row in some}
    others = [row for row in rows if row.label not in meant and not row.is_fixed]
    if not others:
        return "every row"
    partly = {None} | {row.column for row in others}
    names = (row.label if row.column in partly else row.column for row in some)
    return ", ".join(f"'{name}'" for name in dict.fromkeys(names))
