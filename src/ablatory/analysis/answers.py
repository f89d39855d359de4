"""A plain sentence for each comparison."""

from ablatory.analysis.cells import Scale
from ablatory.analysis.documents import SCREENING, Answer, Comparison, Score, Summary
from ablatory.analysis.doubts import Doubts
from ablatory.analysis.table import Row, StudyTable


def answers(table: StudyTable, cells: list[Comparison], results: Summary) -> list[Answer]:
    """Answer each comparison. `cells` are the leading metric's tests of `table.pairs`."""
    scale = Scale.of(results, table.metric)
    means = {row["label"]: row["metrics"][table.metric] for row in results["rows"]}
    columns, doubts, found = table.columns, Doubts(table, table.metric), []
    for baseline, *_ in columns.values() if table.design != SCREENING else ():
        cell = means[baseline.label]
        scored = (
            "has no score" if cell["mean"] is None else f"scores {scale.with_sd(cell)} {scale.unit}"
        )
        role = ", the baseline," if len(table.rows) > len(columns) else ""
        name = "The baseline" if baseline.line == "baseline" else baseline.line + role
        text = f"{name} {scored}."
        found.append(_answer(baseline, None, "baseline", text))
    for (first, second), test in zip(table.pairs, cells, strict=True):
        same_column = first.column == second.column
        names = (first.line, second.line) if same_column else (first.label, second.label)
        if same_column and first is columns[first.column][0]:
            names = "the baseline", second.line
        if test["delta"] is None:
            verdict, text = _untested(first, second, *names, scale, means[second.label])
        else:
            verdict, text = _tested(test, *names, scale, _same_outputs(first, second))
            if verdict == "worse" and second.label in doubts.collapses:
                text += f" {doubts.of_collapse(second)}."
        said = any((each["row"], each["text"]) == (second.label, text) for each in found)
        if not said:  # a row without a score has the same answer in each of its comparisons
            found.append(_answer(second, first, verdict, text))
    order = list(columns)
    return sorted(found, key=lambda answer: order.index(answer["column"]))


def _answer(row: Row, against: Row | None, verdict: str, text: str) -> Answer:
    theirs = against.label if against else None
    return Answer(row=row.label, against=theirs, column=row.column, verdict=verdict, text=text)


def _same_outputs(first: Row, second: Row) -> bool:
    return {x.outputs for x in first.results} == {x.outputs for x in second.results}


def _untested(
    first: Row, second: Row, theirs: str, ours: str, scale: Scale, own: Score
) -> tuple[str, str]:
    if not second.results:
        failed = all(each.error for each in second.replicates)
        return "missing", f"{ours} {'failed' if failed else 'has no finished run yet'}."
    if own["mean"] is None:
        return "missing", f"{ours} was not scored in {scale.name}."
    if not first.measured(scale.metric):
        reason = "which has no score"
    elif not first.results[0].has_test_of(second.results[0]):
        reason = "whose test set is another"
    else:
        reason = "which was scored in another way"
    score = f"{scale.with_sd(own)} {scale.unit}"
    return "not compared", f"{ours} scores {score}, and is not compared with {theirs}, {reason}."


def _tested(cell: Comparison, theirs: str, ours: str, scale: Scale, same: bool) -> tuple[str, str]:
    if same:
        return "identical", f"{ours} gave the very outputs of {theirs}."
    delta = cell["delta"] or 0
    written, *ends = scale.figures(cell)
    figures = f"{written} {scale.unit}" + (" (95% interval {} to {})".format(*ends) if ends else "")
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
    if not cell["interval"]:
        return "one seed", f"{differs}. With one seed its noise is unknown, so this is no verdict."
    sign = -1 if scale.lower_is_better else 1
    is_directed = scale.lower_is_better is not None
    up, down = ("better", "worse") if is_directed else ("higher", "lower")
    rise, fall = ("gain", "loss") if is_directed else ("rise", "fall")
    if cell["equivalent"]:
        return "equivalent", f"{ours} is equivalent to {theirs}, within the margin: {figures}."
    if cell["significant"]:
        verdict = up if sign * delta > 0 else down
        return verdict, f"{ours} is {verdict} than {theirs}: {figures}."
    loss, gain = sorted(sign * end for end in cell["interval"])
    if loss > 0 or gain < 0:
        text = f"{differs}, which does not survive the correction for the number of comparisons."
    elif loss == gain:  # every example has the same score, such as an accuracy of 100
        text = f"{ours} scores just as {theirs} does on this test set."
    else:
        text = (
            f"{ours} is not distinguishable from {theirs}: {figures}. The study could have missed "
            f"a {rise} of up to {scale.plain(gain)} or a {fall} of up to {scale.plain(-loss)}."
        )
    return "not distinguishable", text
