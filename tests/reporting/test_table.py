import html
import re
from dataclasses import replace
from pathlib import Path

import pytest
from builders import REFERENCES, REPOSITORY, noisy, record_of, write_lines
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import ablatory
from ablatory.reporting import cells, markdown
from ablatory.reporting.folder import ReportFolder
from ablatory.reporting.layout import Layout, Replicate, Row
from ablatory.reporting.results import tabulate
from ablatory.stats import holm


def row(label, rate=0.2, seeds=(1, 2, 3), references=REFERENCES, **changes):
    records = [record_of(noisy(rate, seed, references), references, **changes) for seed in seeds]
    return Row(label, [Replicate(f"r{label}{n}", n, record=x) for n, x in enumerate(records)])


def table(*rows):
    return tabulate(Layout("name", None, "bleu", list(rows)))


def test_a_worse_row_is_marked_and_a_copy_or_a_peer_is_not():
    results = table(row("a"), row("copy"), row("peer", seeds=(4, 5, 6)), row("worse", 0.6))
    baseline, *others = (each["metrics"]["bleu"] for each in results["rows"])
    assert baseline["delta"] is baseline["p"] is None
    assert [cell["significant"] for cell in others] == [False, False, True]
    assert [cell["p_adjusted"] for cell in others] == holm([cell["p"] for cell in others])
    assert others[2]["delta"] == pytest.approx(others[2]["mean"] - baseline["mean"])
    assert others[2]["interval"][0] < others[2]["delta"] < others[2]["interval"][1] < 0


def test_one_seed_marks_nothing_and_the_table_says_so():
    results = table(row("a"), row("worse", 0.8, seeds=[1]))
    cell = results["rows"][1]["metrics"]["bleu"]
    assert (cell["p"] < 0.001, cell["significant"], cell["sd"]) == (True, False, None)
    assert cells.overview(results)[2][4] == "<0.001 †"
    assert "†" in cells.legend(results)


@pytest.mark.parametrize("other", [{"references": REFERENCES[::-1]}, {"tokenize": "char"}])
def test_rows_scored_differently_are_not_compared(other):
    results = table(row("a"), row("b", 0.5, **other))
    assert results["rows"][1]["metrics"]["bleu"]["delta"] is None
    assert "not compared" in results["warnings"][0]


def test_another_version_of_sacrebleu_is_named_but_still_compared():
    newer = row("b", 0.5)
    for record in newer.records:
        bleu = record.measurements["bleu"]
        record.measurements["bleu"] = replace(bleu, signature=f"{bleu.method}|version:9")
    results = table(row("a"), newer)
    assert results["rows"][1]["metrics"]["bleu"]["significant"]
    assert "versions of sacrebleu" in results["warnings"][0]


CONTEXT = {"hardware": "a", "precision": "32-true", "libraries": {"torch": "2"}}
FALLING = [{"update": 50, "valid/loss": 3.0}, {"update": 100, "valid/loss": 2.0}]


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"train": {"parameters": 1040}}, None),
        ({"code": {"train": {"ablatory": "a", "mine": "b"}}}, None),
        ({"train": {"parameters": 1060}}, "6% more parameters"),
        ({"rate": 0.2}, "identical outputs"),
        ({"seeds": (4, 4)}, "Seeds of 'b' gave identical"),
        ({"seeds": (4,)}, "Only one seed in 'b'"),
        ({"curve": FALLING}, "still falling"),
        ({"curve": FALLING[1:]}, "validated only at their end"),
        ({"seen_in_training": 2}, "2 of 80 test sources"),
        ({"context": CONTEXT | {"hardware": "b"}}, "different hardware"),
        ({"context": CONTEXT | {"precision": "bf16-mixed"}}, "different precisions"),
        ({"code": {"train": {"ablatory": "b"}}}, "versions of the code"),
    ],
)
def test_warnings(changes, warning):
    found = table(row("a"), row("b", **{"rate": 0.3} | changes))["warnings"]
    assert [warning in text for text in found] == ([True] if warning else [])


def test_without_a_baseline_nothing_is_compared():
    gaps = Row("a", [Replicate("r1", 1, error="diverged"), Replicate("r2", 2)])
    results = table(gaps, row("b"))
    assert results["rows"][1]["metrics"]["bleu"]["delta"] is None
    assert results["warnings"] == [
        "'a', seed 1, failed and is left out: diverged",
        "This table is partial: 1 of 5 runs have not finished.",
        "The baseline has no finished run, so no row is compared.",
    ]


PIECES = [*"*_`|\\<>[]()!#&~$- a1", "<b>", "&amp;", "[a](b)", "**", "__", "\n"]


@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join))
def test_a_label_stays_text_in_markdown(label):
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    rendered = page.render(markdown.table([["Row", "n"], [label, "1"]]))
    first, second = re.findall(r"<td[^>]*>(.*?)</td>", rendered)
    assert "<" not in first
    assert (html.unescape(first), second) == (" ".join(label.split()), "1")


def test_the_readme_shows_the_committed_table():
    layout, _ = ReportFolder(REPOSITORY / "reports/attention").read()
    rendered = markdown.table(cells.overview(tabulate(layout)))
    assert rendered in (REPOSITORY / "reports/attention/report.md").read_text()
    assert rendered in (REPOSITORY / "README.md").read_text()


def test_score_makes_the_same_table_from_files():
    systems = {
        label: [write_lines(f"{label}{seed}", noisy(rate, seed)) for seed in (1, 2, 3)]
        for label, rate in (("a", 0.2), ("b", 0.3))
    }
    results = ablatory.score(write_lines("ref", REFERENCES), systems)
    expected = table(row("a"), row("b", 0.3))
    assert [x["metrics"] for x in results["rows"]] == [x["metrics"] for x in expected["rows"]]
    assert ablatory.report(results["report"]) == results
    both = ablatory.score(["ref", "a1"], {"a": "a1"}, metric="ter")
    assert (both["rows"][0]["metrics"]["ter"]["mean"], both["signatures"]["ter"][:7]) == (
        0,
        "nrefs:2",
    )


def test_score_names_a_file_of_the_wrong_length():
    with pytest.raises(
        ablatory.InputError, match="short has 79 lines, but the reference ref has 80"
    ):
        ablatory.score(write_lines("ref", REFERENCES), {"a": write_lines("short", REFERENCES[1:])})


@pytest.mark.parametrize("pattern", ["results.json", "runs/*.npz"])
def test_a_damaged_report_is_named_and_left_alone(pattern):
    folder = Path(ablatory.score(write_lines("ref", REFERENCES), {"a": "ref"})["report"])
    page, file = (folder / "report.md").read_text(), next(folder.glob(pattern))
    file.write_bytes(file.read_bytes()[:50])
    with pytest.raises(ablatory.InputError, match=file.stem):
        ablatory.report(folder)
    assert (folder / "report.md").read_text() == page
