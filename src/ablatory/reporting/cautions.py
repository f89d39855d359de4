"""What could mislead the reader of a table."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from statistics import fmean

from ablatory.corpora.corpus import notices
from ablatory.files import Json
from ablatory.metrics.output_faults import DESCRIPTIONS
from ablatory.reporting.cells import half_width
from ablatory.reporting.convergence import has_course, orders_in_doubt
from ablatory.reporting.layout import Layout, Row
from ablatory.reporting.learning import has_not_learnt

PARAMETER_TOLERANCE = 0.05

Check = Callable[[list[Row]], Iterator[str]]


def cautions(layout: Layout) -> list[str]:
    checks = (
        _gaps,
        _one_seed,
        _faulty_outputs,
        *map(_in_each_column, (_no_baseline, _unlearnt, _other_tests, _sizes, _identical)),
        _no_course,
        _data,
        _misfits,
        _unused_coverage,
        _teachers,
        _mixtures,
    )
    found = (text for check in checks for text in check(layout.rows))
    return list(dict.fromkeys([*found, *orders_in_doubt(layout), *layout.notes]))


def too_wide(layout: Layout, cells: list[Json]) -> list[str]:
    """`cells` are the leading metric's tests of `layout.pairs`."""
    waiting = any(not (x.record or x.error) for row in layout.rows for x in row.replicates)
    if waiting or layout.half_width is None:
        return []
    return [
        f"The interval of '{second.label}' against '{first.label}' has a half-width of "
        f"{half_width(cell):.2g}, above the {layout.half_width:g} that was asked for. More seeds "
        "(study.max_seeds) narrow only the seeds' part of it; the rest needs a larger test set."
        for (first, second), cell in zip(layout.pairs, cells, strict=True)
        if cell["interval"] and half_width(cell) > layout.half_width
    ]


def _in_each_column(check: Check) -> Check:
    def each(rows: list[Row]) -> Iterator[str]:
        for column in dict.fromkeys(row.column for row in rows):
            yield from check([row for row in rows if row.column == column])

    return each


def _gaps(rows: list[Row]) -> Iterator[str]:
    for row in rows:
        for each in row.replicates:
            if each.error:
                yield f"'{row.label}', seed {each.seed}, failed and is left out: {each.error}"
        if row.copies:
            yield (
                f"'{row.label}' was given {row.copies + len(row.replicates)} files, of which "
                f"{len(row.replicates)} differ: a copy is no further seed, and is left out."
            )
        if row.tuned and (failed := row.tuned["failed"]):
            yield f"{failed} of {row.tuned['trials']} tuning trials failed in '{row.label}'."
    replicates = [each for row in rows if not row.is_fixed for each in row.replicates]
    if waiting := sum(not each.record and not each.error for each in replicates):
        yield f"This table is partial: {waiting} of {len(replicates)} runs have not finished."


def _faulty_outputs(rows: list[Row]) -> Iterator[str]:
    for row in rows:
        metrics = {name for record in row.records for name in record.measurements}
        found = {fault for name in metrics for each in row.faults(name) for fault in each}
        for fault in filter(found.__contains__, DESCRIPTIONS):
            yield f"The outputs of '{row.label}' {DESCRIPTIONS[fault]}."


def _no_baseline(rows: list[Row]) -> Iterator[str]:
    if len(rows) > 1 and not rows[0].records:
        where = f"In '{rows[0].column}', the" if rows[0].column else "The"
        yield f"{where} baseline has no finished run, so no row is compared."


def _unlearnt(rows: list[Row]) -> Iterator[str]:
    if has_not_learnt(rows[0]):
        yield (
            f"'{rows[0].label}' has hardly learnt anything, so no row gets a verdict against it. "
            "Train for longer (trainer.max_steps; on a small corpus, with model.dropout=0.1), "
            "on more data, or at another optim.lr."
        )


def _one_seed(rows: list[Row]) -> Iterator[str]:
    single = [row for row in rows if len(row.records) == 1 and not row.is_fixed]
    if single and len(rows) > 1:
        yield (
            f"Only one seed in {_names(single, rows)}: comparisons there count the noise of the "
            "test sentences alone, and none is marked as significant."
        )


def _other_tests(rows: list[Row]) -> Iterator[str]:
    finished = [row for row in rows if row.records]
    for row in finished[1:]:
        first, record = finished[0].records[0], row.records[0]
        if not record.has_test_of(first):
            yield f"'{row.label}' has another test set than '{finished[0].label}': not compared."
        for name, measured in record.measurements.items():
            if name in first.measurements and measured.method != first.measurements[name].method:
                yield f"'{row.label}' scores {name} as {measured.signature}: not compared."


def _sizes(rows: list[Row]) -> Iterator[str]:
    sizes = [(row, run["train"]["parameters"]) for row in rows for run in row.runs[:1]]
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


def _identical(rows: list[Row]) -> Iterator[str]:
    outputs = [(row, sorted(x.outputs for x in row.records)) for row in rows if row.records]
    firsts: dict[frozenset[str], Row] = {}
    for second, digests in outputs:
        if (first := firsts.setdefault(frozenset(digests), second)) is not second:
            yield (
                f"'{first.label}' and '{second.label}' gave identical outputs: "
                "what differs between them changed nothing."
            )
    for row, digests in outputs:
        if len(set(digests)) < len(digests):
            yield f"Seeds of '{row.label}' gave identical outputs, so its spread is too small."


def _no_course(rows: list[Row]) -> Iterator[str]:
    if untold := [row for row in rows if not has_course(row)]:
        yield (
            f"Runs in {_names(untold, rows)} were validated only at their end, and may have been "
            "still improving."
        )


def _data(rows: list[Row]) -> Iterator[str]:
    for each in (each for row in rows for each in row.replicates):
        if each.record and each.config:
            yield from notices(each.config["data"])
    trained = [row for row in rows if row.runs]
    affected: defaultdict[str, list[Row]] = defaultdict(list)
    for row in trained:
        for text in dict.fromkeys(text for run in row.runs for text in _data_flaws(run)):
            affected[text].append(row)
    for text, some in affected.items():
        where = "" if len(some) == len(trained) else f", in {_names(some, trained)}"
        yield f"{text}{where}."


def seen_in_training(run: Json) -> str:
    seen, sentences = run["seen_in_training"], run["data"]["test"]
    return f"{seen} of {sentences} test sources also stand in the training data"


def _data_flaws(run: Json) -> Iterator[str]:
    if run["seen_in_training"]:
        yield seen_in_training(run)
    if cut := run["cut"]["test"]:
        yield f"{cut} of {run['data']['test']} test sources were cut to data.max_length tokens"
    if cut := run["cut"].get("train"):
        yield f"{cut} of {run['data']['train']} training sources were cut to data.max_length"
    if cut := run["cut"].get("teacher"):
        yield f"{cut} training sources were cut to the length that the teacher reads"
    if dropped := run["dropped"]:
        reasons = ", ".join(f"{count} {why.replace('_', ' ')}" for why, count in dropped.items())
        yield f"Training pairs were dropped: {reasons}"


def _misfits(rows: list[Row]) -> Iterator[str]:
    for row in rows:
        shares = [point.get("train/too_long", 0) for run in row.runs for point in run["curve"]]
        if any(shares):
            yield f"In '{row.label}', {fmean(shares):.2%} of training targets had too few slots."
        single = max((run.get("one_token_targets") or 0 for run in row.runs), default=0)
        if single and "parallel" in row.settings("decoder").get("provides", []):
            yield f"In '{row.label}', up to {single} training targets are a single token."
        if empty := max((run.get("outputs", {}).get("empty", 0) for run in row.runs), default=0):
            yield f"In '{row.label}', up to {empty} test outputs of a run are empty."


def _unused_coverage(rows: list[Row]) -> Iterator[str]:
    for row in rows:
        for run in row.runs if row.settings("decoder").get("coverage") else []:
            reached = [at["update"] for at in run["curve"] if at["train/loss"] > at["train/token"]]
            if max(run["train"]["checkpoints"]) < min(reached, default=math.inf):
                yield f"In '{row.label}', weights from before the coverage loss began were kept."


def _teachers(rows: list[Row]) -> Iterator[str]:
    def has_one_teacher(row: Row) -> bool:
        teacher = row.settings("teacher") or {"kind": "none"}
        fixed = teacher["kind"] not in ("none", "at") or teacher.get("seed") is not None
        return fixed and len(row.records) > 1

    if pinned := list(filter(has_one_teacher, rows)):
        yield (
            f"All seeds share one teacher in {_names(pinned, rows)}, so the spread leaves out "
            "the teacher's own noise."
        )
    started = [row for row in rows if row.settings("teacher").get("init_encoder")]
    if unsaid := [row for row in started if "teacher.init_encoder=true" not in row.overrides]:
        yield (
            f"In {_names(unsaid, rows)}, the student also starts from the teacher's encoder "
            "(teacher.init_encoder=true), so a gain need not come from distillation."
        )


def _mixtures(rows: list[Row]) -> Iterator[str]:
    runs = [run for row in rows for run in row.runs]
    aspects: dict[str, Callable[[Json], str]] = {
        "on different hardware": lambda run: run["context"]["hardware"],
        "with different versions of torch": lambda run: run["context"]["libraries"]["torch"],
        "on different numbers of devices": lambda run: str(run["context"].get("devices", 1)),
        "in different precisions": lambda run: run["context"]["precision"],
    }
    for aspect, value_of in aspects.items():
        if len(values := sorted(set(map(value_of, runs)))) > 1:
            yield f"The runs were trained {aspect}: {', '.join(values)}."
    measured = [x for row in rows for each in row.records for x in each.measurements.values()]
    versions = sorted({x.version for x in measured if x.version and x.formula != "mean"})
    if len(versions) > 1:
        yield f"The runs were scored by different versions of sacrebleu: {', '.join(versions)}."
    if _mixed_code(runs):
        yield "Different versions of the code made these runs; --fresh remakes the older ones."


def _mixed_code(runs: Iterable[Json]) -> bool:
    versions = defaultdict(set)
    for run in runs:
        for kind, code in run["code"].items():
            for package, fingerprints in code.items():
                versions[kind, package].update(fingerprints.split("+"))
    return any(len(found) > 1 for found in versions.values())


def _names(some: list[Row], rows: list[Row]) -> str:
    """A column's name stands for its rows when all of them are meant."""
    meant = {row.label for row in some}
    others = [row for row in rows if row.label not in meant and not row.is_fixed]
    if not others:
        return "every row"
    partly = {None} | {row.column for row in others}
    names = (row.label if row.column in partly else row.column for row in some)
    return ", ".join(f"'{name}'" for name in dict.fromkeys(names))
