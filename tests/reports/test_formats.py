"""One report with every kind of table and figure, and labels that each format would misread."""

import csv
import html
import re
import shutil
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest
from builders import REFERENCES, command_line, contents, noisy, row, table
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import ablatory
from ablatory.analysis.table import Replicate, Row, StudyTable
from ablatory.recipes.seq2seq.examples import differences
from ablatory.recipes.seq2seq.outputs import HeldOut, Text
from ablatory.reports import document
from ablatory.reports.folder import ReportFolder
from ablatory.reports.formats import latex, markdown

pytestmark = pytest.mark.figures

LABELS = ["=1+1 <script>alert(1)</script>", "[a]|b_c 5% & \\d", "_x$y$ #{z}~^", "*é--ü `q\"'"]
SENTENCE = "</p><script>alert(2)</script> | *a* $b$"
FIGURES = ["curves", "effects", "interactions", "lengths", "main_effects", "parameters", "speed"]


def awkward_row(index):
    rate, size = (0.3, 0.1, 0.5, 0.35)[index], {"parameters": 10**6 * (index + 1), "epochs": 2}
    curve = [
        {"update": at, "seconds": at / 2, "valid/loss": 2.0, "valid/bleu": at / 10 + index}
        for at in (50, 100)
    ]
    made = row(LABELS[index], rate, train=size, curve=curve)
    test = HeldOut([SENTENCE] * len(REFERENCES), [REFERENCES])
    for seed, each in enumerate(made.replicates, 1):
        each.text = partial(Text, test, noisy(rate, seed))
    speed = {"batch_1_ms": 2.0 + index, "batch_1_p95_ms": 9.0, "sentences_per_second": 80.0}
    levels = {"size": f"size=_{index // 2}", "kind": f"kind=${index % 2}$"}
    return replace(made, levels=levels, speed=speed | {"hardware": "a_b"})


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    rows = [*map(awkward_row, range(4)), Row("broken", [Replicate("r1", 1, error="<b>no</b>")])]
    quoted = [{"label": "@Wu & Li", "column": None, "metrics": {"bleu": 41.0}}]
    more = {"contrasts": [(LABELS[1], LABELS[2])], "quoted": quoted}
    folder = ReportFolder(tmp_path_factory.mktemp("report"))
    folder.write(StudyTable("a_b", f"Is {SENTENCE} 100%?", "bleu", rows, **more), {}, examples=1)
    return folder.path


@pytest.mark.slow
def test_another_process_renders_the_same_bytes_from_the_folder_alone(report):
    kept = shutil.ignore_patterns("figures", "report.*", "*.csv", "*.tex")
    shutil.copytree(report, "copy", ignore=kept)
    Path("matplotlibrc").write_text("lines.linewidth: 9\n")
    assert command_line("report", "copy").returncode == 0
    assert contents("copy", but="results.json") == contents(report, but="results.json")


@pytest.mark.slow
def test_an_unchanged_report_is_not_rendered_again_but_a_missing_file_is(report, monkeypatch):
    shutil.copytree(report, copy := Path("copy"))
    ablatory.report(copy)
    times = {file: file.stat().st_mtime_ns for file in copy.rglob("*")}
    ablatory.report(copy)
    assert {file: file.stat().st_mtime_ns for file in copy.rglob("*")} == times
    (copy / "table.tex").unlink()
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, at, **__: at.touch())
    ablatory.report(copy)
    assert (copy / "table.tex").read_bytes() == (report / "table.tex").read_bytes()


def test_every_figure_is_there_twice_with_its_labels_as_text(report):
    files = sorted(file.name for file in (report / "figures").iterdir())
    assert files == [f"{name}.{suffix}" for name in FIGURES for suffix in ("pdf", "svg")]
    for name in ("effects", "speed", "curves", "lengths"):
        assert set(LABELS) <= set(
            ElementTree.parse(report / f"figures/{name}.svg").getroot().itertext()
        )


def test_a_spreadsheet_gets_every_digit_and_no_formula(report):
    with (report / "results.csv").open(newline="", encoding="utf-8") as file:
        lines = [line for line in csv.DictReader(file) if line["metric"] == "bleu"]
    labels = [f"'{LABELS[0]}", *LABELS[1:], "broken", LABELS[2], "size=_1", "kind=$1$"]
    labels += ["size=_1 × kind=$1$", "'@Wu & Li"]
    assert [line["label"] for line in lines] == labels
    worse = table(row("a", 0.3), row("b", 0.5))["rows"][1]["metrics"]["bleu"]
    assert (float(lines[2]["delta"]), lines[4]["mean"]) == (worse["delta"], "")
    assert "broken,,1,r1,failed" in (report / "runs.csv").read_text(encoding="utf-8")


@pytest.mark.slow
def test_tex_sets_the_labels_as_typed_and_the_best_in_bold(report, compile_latex):
    source = (report / "table.tex").read_text(encoding="utf-8")
    [best] = [line for line in source.splitlines() if r"\textbf" in line]
    assert best.startswith(latex.escape(LABELS[1]))
    caption = re.search(r"\\caption.*", source)[0]
    note = re.search(r"\\par\\smallskip.*", source)[0]
    assert all(x in caption for x in ("3 seeds", "1 more failed"))
    assert all(x in note for x in ("t test", "Holm", "tok:13a"))
    compile_latex(source)
    pdf = compile_latex(source, r"\usepackage{graphicx}")
    text = subprocess.run(["pdftotext", "-layout", pdf, "-"], capture_output=True, text=True).stdout
    assert "4.00 M" in text  # the last column is on the paper
    assert all(x in text for x in (LABELS[0], "[a]|b", "c 5% & \\d", "x$y$ #{z}", "@Wu & Li"))


@pytest.mark.slow
def test_the_page_sorts_and_keeps_text_as_text(report, open_page):
    page = open_page(report / "report.html")
    main = page.locator("table").first
    order = main.locator("tbody td:first-child").all_text_contents
    written = [*LABELS, "broken", "@Wu & Li ‡"]
    assert order() == written
    for expected in ([2, 3, 5, 0, 1, 4], [1, 0, 5, 3, 2, 4], range(6)):
        main.get_by_role("button", name="BLEU").click()
        assert order() == [written[at] for at in expected]
    assert SENTENCE in page.locator(".example").first.text_content()
    assert page.locator("mark").count() > 0
    assert page.evaluate("[...document.images].map(x => x.naturalWidth > 0)") == [True] * 7


@pytest.mark.slow
def test_the_page_fits_a_phone_and_can_leave_the_dark(report, open_page):
    page = open_page(report / "report.html", dark=True, phone=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    background = "getComputedStyle(document.body).backgroundColor"
    dark = page.evaluate(background)
    page.locator("#theme").click()
    assert dark != page.evaluate(background) == "rgb(255, 255, 255)"


PIECES = [*"*_`|\\<>[]()!#&~$- a1.", "<b>", "&amp;", "[a](b)", "**", "__", "\n"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1).map("".join)


def cells_of(block):
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return re.findall(r"<td[^>]*>(.*?)</td>", page.render(markdown.render([block])))


@given(TEXTS)
def test_a_label_stays_text_in_markdown(label):
    first, second = cells_of(document.Table([["Row", "n"], [label, "1"]]))
    assert "<" not in first
    assert (html.unescape(first), second) == (" ".join(label.split()), "1")


@given(TEXTS, TEXTS)
def test_an_example_stays_text_in_markdown(one, other):
    outputs = list(zip("ab", differences(one, other), strict=True))
    found = cells_of(document.Example("", [], outputs))
    for cell, text in zip(found, (one, other), strict=True):
        assert "<" not in (plain := re.sub("</?b>", "", cell))
        assert html.unescape(plain).split() == text.split()
