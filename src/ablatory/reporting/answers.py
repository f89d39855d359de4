"""A plain sentence for each comparison."""

from ablatory.files import Json
from ablatory.reporting.cells import Scale
from ablatory.reporting.doubts import Doubts
from ablatory.reporting.layout import Layout, Row


def answers(layout: Layout, cells: list[Json], results: Json) -> list[Json]:
    """`cells` are the leading metric's tests of `layout.pairs`."""
    scale = Scale(results, layout.metric)
    means = {row["label"]: row["metrics"][layout.metric] for row in results["rows"]}
    columns, doubts, found = layout.columns, Doubts(layout, layout.metric), []
    for baseline, *_ in columns.values():
        cell = means[baseline.label]
        scored = (
            "has no score" if cell["mean"] is None else f"scores {scale.with_sd(cell)} {scale.unit}"
        )
        role = ", the baseline," if len(layout.rows) > len(columns) else ""
        name = "The baseline" if baseline.line == "baseline" else baseline.line + role
        text = f"{name} {scored}."
        found.append(_answer(baseline, None, "baseline", text))
    for (first, second), cell in zip(layout.pairs, cells, strict=True):
        same_column = first.column == second.column
        names = (first.line, second.line) if same_column else (first.label, second.label)
        if same_column and first is columns[first.column][0]:
            names = "the baseline", second.line
        if cell["delta"] is None:
            verdict, text = _untested(first, second, *names, scale, means[second.label])
        else:
            verdict, text = _tested(cell, *names, scale, _same_outputs(first, second))
            if verdict == "worse" and second.label in doubts.collapses:
                text += f" {doubts.of_collapse(second)}."
        said = any((each["row"], each["text"]) == (second.label, text) for each in found)
        if not said:  # a row without a score has the same answer in each of its comparisons
            found.append(_answer(second, first, verdict, text))
    order = list(columns)
    return sorted(found, key=lambda answer: order.index(answer["column"]))


def _answer(row: Row, against: Row | None, verdict: str, text: str) -> Json:
    named = {"row": row.label, "against": against and against.label, "column": row.column}
    return named | {"verdict": verdict, "text": text}


def _same_outputs(first: Row, second: Row) -> bool:
    return {x.outputs for x in first.records} == {x.outputs for x in second.records}


def _untested(
    first: Row, second: Row, theirs: str, ours: str, scale: Scale, own: Json
) -> tuple[str, str]:
    if not second.records:
        failed = all(each.error for each in second.replicates)
        return "missing", f"{ours} {'failed' if failed else 'has no finished run yet'}."
    if own["mean"] is None:
        return "missing", f"{ours} was not scored in {scale.name}."
    if not first.measured(scale.metric):
        reason = "which has no score"
    elif not first.records[0].has_test_of(second.records[0]):
        reason = "whose test set is another"
    else:
        reason = "which was scored in another way"
    score = f"{scale.with_sd(own)} {scale.unit}"
    return "not compared", f"{ours} scores {score}, and is not compared with {theirs}, {reason}."


def _tested(cell: Json, theirs: str, ours: str, scale: Scale, same: bool) -> tuple[str, str]:
    if same:
        return "identical", f"{ours} gave the very outputs of {theirs}."
    figures = f"{scale.signed(cell['delta'])} {scale.unit}"
    if cell["interval"]:
        figures += " (95% interval {} to {})".format(*map(scale.signed, cell["interval"]))
    differs = f"{ours} differs from {theirs} by {figures}"
    withheld = cell["withheld"]
    is_faulty = withheld and withheld["verdict"] == "faulty outputs"
    if cell["interval"] and not cell["counts_seeds"] and not is_faulty:
        return "one seed", (
            f"{differs}. "
            "With one seed, that interval leaves out the noise of training, so this is no verdict."
        )
    if withheld:
        return withheld["verdict"], f"{differs}. This is no verdict: {withheld['reason']}."
    sign = -1 if scale.lower_is_better else 1
    if cell["significant"]:
        verdict = "better" if sign * cell["delta"] > 0 else "worse"
        return verdict, f"{ours} is {verdict} than {theirs}: {figures}."
    loss, gain = sorted(sign * end for end in cell["interval"])
    if loss > 0 or gain < 0:
        text = f"{differs}, which does not survive the correction for the number of comparisons."
    elif loss == gain:  # every sentence has the same score, such as an accuracy of 100
        text = f"{ours} scores just as {theirs} does on this test set."
    else:
        text = (
            f"{ours} is not distinguishable from {theirs}: {figures}. The study could have missed "
            f"a gain of up to {scale.plain(gain)} or a loss of up to {scale.plain(-loss)}."
        )
    return "not distinguishable", text
