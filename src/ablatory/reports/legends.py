"""What stands below a table: how to read it, and how it was measured."""

from collections.abc import Iterable

from ablatory.analysis.cells import Scale
from ablatory.analysis.documents import SCREENING, SPLIT_NAMES, Comparison, Summary
from ablatory.reports.tables import columns, timed

WITHHELD = {
    "no spread": "the seeds gave the same result",
    "faulty outputs": "some outputs look unfinished or out of order",
    "not learnt": "the row compared with has hardly learnt",
    "seeds failed": "seeds failed",
    "collapsed": "a row collapsed, perhaps only from the shared learning rate",
}


def split_name(results: Summary) -> str:
    return SPLIT_NAMES[results["layout"].get("split", "test")]


def legend(results: Summary) -> str:
    is_wide, split = len(columns(results)) > 1, split_name(results)
    name = Scale.of(results, results["metric"]).name
    what = f"{name} on the {split} sets" if is_wide else f"{split.capitalize()} scores"
    spread = ": mean ± standard deviation over seeds" * any(
        row["metrics"][results["metric"]]["sd"] is not None for row in results["rows"]
    )
    return f"{what}{spread}. {method(results)}".strip()


def method(results: Summary) -> str:
    """Explain the tests and the marks."""
    cells, rows, shown = _tests(results), results["rows"], results["layout"].get("columns")
    sentences = [_training_length(results)]
    if split_name(results) == "validation":
        sentences.append("Checkpoints may have been chosen on this split.")
    if results["layout"].get("settings"):
        sentences.append("A blank setting is the first row's.")
    if results["design"] != SCREENING and any(cell["interval"] for cell in cells):
        in_column = " in its column" * (len(columns(results)) > 1)
        if not shown or "delta" in shown:
            name = Scale.of(results, results["metric"]).unit.removeprefix("in ")
            sentences.append(f"Δ is the difference in {name} from the first row{in_column}.")
        if shows_tests(results):
            sentences.append(the_test(results))
        else:
            sentences.append(f"Rows are compared by a t test that counts {_noise(results)}.")
    if any(cell["best"] for row in rows for cell in row["metrics"].values()):
        sentences.append("Bold: the best, and the next rows that cannot be told from it.")
    if any(row["matched"] for row in rows):
        sentences.append(_matching(results))
    if results["quoted"]:
        sentences.append("‡ Quoted, and neither measured nor tested here.")
    if counts := sorted({row["tuned"]["trials"] for row in rows if row["tuned"]}):
        trials = " or ".join(map(str, counts))
        sentences.append(
            f"Each row was tuned in {trials} trials on validation data, with a seed of their own."
        )
    if not any(cell["interval"] for cell in cells):
        sentences += _marks(results)
    return " ".join(filter(None, sentences))


def shows_tests(results: Summary) -> bool:
    """Say whether the main table has a column of Δ or p, so that its note explains the test."""
    shown = results["layout"].get("columns")
    return not shown or bool({"delta", "p"} & set(shown))


def _matching(results: Summary) -> str:
    sizes = [(row["column"], row["parameters"]) for row in results["rows"] if row["parameters"]]
    firsts = dict(reversed(sizes))
    miss = max((abs(size / firsts[column] - 1) for column, size in sizes), default=0)
    within = f", to within {miss:.1%}" * (miss > 0.01)
    return f"Parameter counts were matched to the first row's{within}."


def _noise(results: Summary) -> str:
    if results["metric"] not in results["by_example"]:
        return "the noise of the seeds"
    examples = f"{split_name(results)} {results['wording']['example']}s"
    return f"the noise of both the seeds and the {examples}"


def the_test(results: Summary) -> str:
    sentences = [
        f"Intervals and p come from a t test that counts {_noise(results)}.",
        "p is Holm-corrected over the comparisons and the interval is not; * marks p < 0.05.",
    ]
    if results["design"] == SCREENING and any(len(x["runs"]) == 1 for x in results["rows"]):
        sentences.append("The seeds' noise is what the main effects leave unexplained.")
    if any(cell["paired"] for cell in _tests(results)):
        sentences.append("Rows that share a trained model are paired by seed.")
    if any(cell["equivalent"] for cell in _tests(results)):
        within = f"{results['margin']:g} {Scale.of(results, results['metric']).unit}"
        sentences.append(f"≈ Within ± {within}, by two one-sided tests with Holm's correction.")
    return " ".join([*sentences, *_marks(results)])


def _marks(results: Summary) -> list[str]:
    cells, marks = _tests(results), []
    if any(cell["counts_seeds"] is False for cell in cells):
        only = f": the noise of the {results['wording']['example']}s only"
        marks.append(f"† One seed{only * (results['metric'] in results['by_example'])}.")
    marked = [x["withheld"]["verdict"] for x in cells if x["withheld"] and x["counts_seeds"]]
    if reasons := dict.fromkeys(WITHHELD.get(x, "the test set is too small") for x in marked):
        marks.append(f"§ No verdict, since {', or '.join(reasons)}.")
    return marks


def _tests(results: Summary) -> list[Comparison]:
    return [
        *(cell for row in results["rows"] for cell in row["metrics"].values()),
        *(cell for each in results["contrasts"] for cell in each["metrics"].values()),
        *results["main_effects"],
        *(test for each in results["interactions"] for test in each["tests"]),
    ]


def _training_length(results: Summary) -> str:
    known = [row["epochs"] for row in results["rows"] if row["epochs"] is not None]
    if not known:
        return ""
    least, most = f"{min(known):.3g}", f"{max(known):.3g}"
    if least != most:
        return f"Training lasted {least} to {most} epochs, by row."
    return f"Training lasted {most} epoch{'s' * (most != '1')}."


def speed_legend(results: Summary) -> str:
    hardware = "; ".join(dict.fromkeys(row["speed"]["hardware"] for row in timed(results)))
    return (
        f"Each row's first run, timed in turns on {hardware}. The speed-up is of the median "
        "latency at batch 1, and the batched one of the sentences per second at a large batch."
        + " In brackets, the least and the most over the repeats."
        * any(row["speed"]["speed_up_range"] for row in timed(results))
        + " A drafter's time counts, but not its passes."
        * any("accepted" in (row["outputs"] or {}) for row in timed(results))
    )


def signatures(results: Summary, metrics: Iterable[str]) -> list[str]:
    """Where rows were scored in several ways, each way names its columns or rows."""
    lines = []
    for metric in metrics:
        ways: dict[str, list[str]] = {}
        for row in results["rows"]:
            if signature := row["metrics"][metric]["signature"]:
                ways.setdefault(signature, []).append(row["column"] or row["label"])
        for signature, users in ways.items():
            whose = f" ({'; '.join(dict.fromkeys(users))})" * (len(ways) > 1)
            lines.append(f"{metric}{whose}: {signature}")
    return lines
