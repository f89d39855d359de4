"""The two or three sentences with which a report answers its question."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ablatory.analysis.cells import Scale
from ablatory.analysis.documents import CUMULATIVE, NAMED_ROWS, SCREENING, Comparison, Summary

MOST_NAMED = 3
OPEN = "not distinguishable"
NO_VERDICT = {
    "one seed": "with one seed",
    "missing": "without a score",
    "not compared": "with another test set or scoring",
}


class Finding(NamedTuple):
    name: str
    verdict: str
    cell: Comparison


def conclusion(results: Summary) -> str:
    """Say what differs most, what does not, and what has no verdict."""
    scale, design = Scale.of(results, results["metric"]), results["design"]
    findings = list(_of_factors(results, scale) if design == SCREENING else _of_rows(results))
    if not findings:
        if design == SCREENING:
            return "A screening gives its effects once every row has a score."
        where = {row["label"]: row["column"] for row in results["rows"]}
        said = [": ".join(filter(None, [where[x["row"]], x["text"]])) for x in results["answers"]]
        rest = [f"The table has {len(said) - MOST_NAMED} more."] * (len(said) > MOST_NAMED)
        return " ".join([*said[:MOST_NAMED], *rest])
    noun = "factor" if design == SCREENING else "row"
    sentences = [
        *_differences(findings, scale, _reference(results, scale)),
        *_likenesses(findings, scale, results["margin"], noun),
        *_gaps(findings, noun),
    ]
    if not any(x.cell["significant"] and not x.cell["equivalent"] for x in findings):
        sentences[0] = f"{_reference(results, scale)}, {sentences[0]}"
    return " ".join(each[0].upper() + each[1:] for each in sentences)


def _of_rows(results: Summary) -> Iterator[Finding]:
    metric, rows = results["metric"], results["rows"]
    firsts = {row["column"]: row["label"] for row in reversed(rows)}
    cells = {(firsts[x["column"]], x["label"]): x["metrics"][metric] for x in rows}
    wanted: dict[str, tuple[str, Comparison]] = {
        row: (against, cell) for (against, row), cell in cells.items() if row != against
    }
    if results["design"] == CUMULATIVE:
        # The steps lead the contrasts. A base row under another factor's level has none.
        parts = {row["label"]: row["levels"].get(NAMED_ROWS) for row in rows}
        wanted = {x: y for x, y in wanted.items() if parts[x] not in (None, parts[y[0]])}
        for each in reversed(results["contrasts"]):
            if each["second"] in wanted:
                wanted[each["second"]] = each["first"], each["metrics"][metric]
    verdicts = {(x["against"], x["row"]): x["verdict"] for x in results["answers"]}
    for row, (against, cell) in wanted.items():
        yield Finding(row, verdicts.get((against, row), "missing"), cell)


def _of_factors(results: Summary, scale: Scale) -> Iterator[Finding]:
    for each in results["main_effects"]:
        verdict = each["withheld"]["verdict"] if each["withheld"] else OPEN
        if each["equivalent"]:
            verdict = "equivalent"
        elif each["significant"]:
            is_up = ((each["delta"] or 0) > 0) != bool(scale.lower_is_better)
            words = ("lower", "higher") if scale.lower_is_better is None else ("worse", "better")
            verdict = words[is_up]
        yield Finding(", ".join(filter(None, [each["level"], each["column"]])), verdict, each)


def _reference(results: Summary, scale: Scale) -> str:
    if results["design"] == SCREENING:
        return "Averaged over the other factors"
    if results["design"] == CUMULATIVE:
        return "Against the row before"
    if len({row["column"] for row in results["rows"]}) > 1:
        return "Against each column's first row"
    mean = results["rows"][0]["metrics"][scale.metric]["mean"]
    score = "" if mean is None else f"'s {scale.plain(mean)} {scale.unit}"
    return f"Against the baseline{score}"


def _differences(findings: Sequence[Finding], scale: Scale, reference: str) -> Iterator[str]:
    clauses = []
    for verdict in ("better", "higher", "worse", "lower"):
        found = [x for x in findings if x.verdict == verdict]
        found.sort(key=lambda x: -abs(x.cell["delta"] or 0))
        if names := [f"'{x.name}' ({scale.figures(x.cell)[0]})" for x in found]:
            clauses.append(f"{_listed(names, 'more')} {_are(names)} {verdict}")
    if clauses:
        yield f"{reference}, {', and '.join(clauses)}."


def _likenesses(
    findings: Sequence[Finding], scale: Scale, margin: float | None, noun: str
) -> Iterator[str]:
    clauses = []
    for verdict in ("equivalent", "identical", OPEN):
        if not (found := [x for x in findings if x.verdict == verdict]):
            continue
        names = [f"'{x.name}'" for x in found]
        who = _listed(names, "more") if len(names) <= MOST_NAMED else f"{len(names)} {noun}s"
        largest = max(abs(end) for x in found for end in x.cell["interval"] or [0])
        what = {
            "equivalent": f"{_are(names)} equivalent, within {margin or 0:g}",
            "identical": "gave the same outputs",
            OPEN: f"{_are(names)} not distinguishable"
            + f", though effects of up to {scale.plain(largest)} could have been missed"
            * bool(largest),
        }
        clauses.append(f"{who} {what[verdict]}")
    if clauses:
        yield "; ".join(clauses) + "."


def _gaps(findings: Sequence[Finding], noun: str) -> Iterator[str]:
    judged = {"better", "higher", "worse", "lower", "equivalent", "identical", OPEN}
    reasons: dict[str, list[str]] = {}
    for each in findings:
        if each.verdict not in judged:
            reasons.setdefault(each.verdict, []).append(f"'{each.name}'")
    clauses = [
        f"{names[0] if len(names) == 1 else f'{len(names)} {noun}s'} "
        + NO_VERDICT.get(verdict, f"({verdict})")
        for verdict, names in reasons.items()
    ]
    if clauses:
        yield f"no verdict is given for {_listed(clauses, 'other kinds')}."


def _listed(names: Sequence[str], rest: str) -> str:
    if len(names) > MOST_NAMED + 1:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} {rest}"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _are(names: Sequence[str]) -> str:
    return "is" if len(names) == 1 else "are"
