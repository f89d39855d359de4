"""What could mislead the reader of a table of sequence models."""

import math
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from ablatory.analysis.curves import has_trend
from ablatory.analysis.table import Row, StudyTable
from ablatory.analysis.warnings import row_names
from ablatory.files import Json
from ablatory.hyperparameters import is_pretrained
from ablatory.measurement import mean
from ablatory.text.corpus import notices

UNLEARNT_BELOW = {
    **dict.fromkeys(["bleu", "bleu_tok", "bleu_compound", "bleu_detok"], 5),
    **dict.fromkeys(["chrf", "chrfpp"], 25),
    **dict.fromkeys(["rouge1", "rougeL", "rougeLsum"], 10),
    "accuracy": 1,
    "coverage": 50,
}

UNLEARNT_ABOVE = {"tour_gap": 50}


def own_warnings(table: StudyTable) -> Iterator[str]:
    for rows in table.columns.values():
        yield from _unlearnt(rows)
    for check in (_no_course, _data, _misfits, _unused_coverage, _teachers, _pretraining, _scorers):
        yield from check(table.rows)


def has_not_learnt(row: Row) -> bool:
    """Say whether all its scores of a known scale fit outputs that ignore their sources."""
    scores: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    for result in () if row.is_fixed else row.runs:  # an untrained row is not meant to have
        last = [point for point in result.curve if "valid/loss" in point][-1]
        watched = {x.removeprefix("valid/"): y for x, y in last.items() if x.startswith("valid/")}
        for name, value in (watched | result.valid).items():
            scores["valid", name].append(value)
        for name, measured in result.measurements.items():
            scores["test", name].append(measured.score)
    means = [(name, fmean(values)) for (_, name), values in scores.items()]
    signs = [x < UNLEARNT_BELOW[name] for name, x in means if name in UNLEARNT_BELOW]
    signs += [x > UNLEARNT_ABOVE[name] for name, x in means if name in UNLEARNT_ABOVE]
    return bool(signs) and all(signs)


def kind_of_loss(config: Json, vocabulary: int | str | None) -> str:
    """Name what a run's loss measures. Only losses of the same name compare."""
    decoder, tokenizer = config.get("decoder", {}), config.get("tokenizer", {})
    by_token = not decoder or "stepwise" in decoder.get("provides", [])
    loss = "Next-token loss" if by_token else f"Loss of {decoder['_target_'].rpartition('.')[2]}"
    tokens = " ".join(map(str, filter(None, [vocabulary, tokenizer.get("kind"), "tokens"])))
    return f"{loss}{' with coverage' * bool(decoder.get('coverage'))}, over {tokens}"


def _unlearnt(rows: list[Row]) -> Iterator[str]:
    if has_not_learnt(rows[0]):
        yield (
            f"'{rows[0].label}' has hardly learnt anything, so no row gets a verdict against it. "
            "Train for longer (trainer.max_steps; on a small corpus, with model.dropout=0.1), "
            "on more data, or at another optim.lr."
        )


def _data(rows: list[Row]) -> Iterator[str]:
    for each in (each for row in rows for each in row.replicates):
        if each.result and each.config:
            yield from notices(each.config["data"])
    trained = [row for row in rows if row.runs]
    affected: defaultdict[str, list[Row]] = defaultdict(list)
    for row in trained:
        for text in dict.fromkeys(text for run in row.runs for text in _data_flaws(run.details)):
            affected[text].append(row)
    for text, some in affected.items():
        where = "" if len(some) == len(trained) else f", in {row_names(some, trained)}"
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
    found: defaultdict[str, list[str]] = defaultdict(list)
    for row in rows:
        shares = [point.get("train/too_long", 0) for run in row.runs for point in run.curve]
        if any(shares):
            found["Training targets had too few slots"].append(
                f"{fmean(shares):.2%} in '{row.label}'"
            )
        single = max((run.details.get("one_token_targets") or 0 for run in row.runs), default=0)
        if single and "parallel" in row.settings("decoder").get("provides", []):
            found["Training targets are a single token"].append(f"up to {single} in '{row.label}'")
        empties = (run.details.get("outputs", {}).get("empty", 0) for run in row.runs)
        if empty := max(empties, default=0):
            found["Test outputs of a run are empty"].append(f"up to {empty} in '{row.label}'")
    return (f"{what}: {', '.join(where)}." for what, where in found.items())


def _unused_coverage(rows: list[Row]) -> Iterator[str]:
    for row in rows:
        for run in row.runs if row.settings("decoder").get("coverage") else []:
            reached = [at["update"] for at in run.curve if at["train/loss"] > at["train/token"]]
            if max(run.details["train"]["checkpoints"]) < min(reached, default=math.inf):
                yield f"In '{row.label}', weights from before the coverage loss began were kept."


def _teachers(rows: list[Row]) -> Iterator[str]:
    def has_one_teacher(row: Row) -> bool:
        teacher = row.settings("teacher") or {"kind": "none"}
        fixed = teacher["kind"] not in ("none", "at") or teacher.get("seed") is not None
        return fixed and len(row.results) > 1

    if pinned := list(filter(has_one_teacher, rows)):
        yield (
            f"All seeds share one teacher in {row_names(pinned, rows)}, so the spread leaves out "
            "the teacher's own noise."
        )
    started = [row for row in rows if row.settings("teacher").get("init_encoder")]
    if unsaid := [row for row in started if "teacher.init_encoder=true" not in row.overrides]:
        yield (
            f"In {row_names(unsaid, rows)}, the student also starts from the teacher's encoder "
            "(teacher.init_encoder=true), so a gain need not come from distillation."
        )


def _pretraining(rows: list[Row]) -> Iterator[str]:
    if pretrained := [row for row in rows if is_pretrained(row.settings("model"))]:
        yield (
            f"The model in {row_names(pretrained, rows)} was pretrained on text that may hold the "
            "test set."
        )


def _no_course(rows: list[Row]) -> Iterator[str]:
    if untold := [row for row in rows if not (row.is_fixed or has_trend(row, "valid/loss"))]:
        yield (
            f"Runs in {row_names(untold, rows)} were validated only at their end, and may have "
            "been still improving."
        )


def _scorers(rows: list[Row]) -> Iterator[str]:
    measured = [x for row in rows for each in row.results for x in each.measurements.values()]
    versions = sorted({x.version for x in measured if x.version and x.formula is not mean})
    if len(versions) > 1:
        yield f"The runs were scored by different versions of sacrebleu: {', '.join(versions)}."
