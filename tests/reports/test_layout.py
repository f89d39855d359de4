"""A table as a paper has it."""

import math
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from builders import config_of, row, table, toy

import ablatory
from ablatory.analysis.cells import Scale
from ablatory.analysis.layout import Layout
from ablatory.analysis.series import series_of
from ablatory.analysis.table import StudyTable
from ablatory.reports import legends
from ablatory.reports.folder import ReportFolder
from ablatory.reports.formats import latex, markdown
from ablatory.reports.main_table import overview
from ablatory.reports.outline import outline


def with_settings(label, rate, group=None, **config):
    made = row(label, rate)
    for each in made.replicates:
        each.config = {"data": {"name": "files", **dict.fromkeys(["train", "valid", "test"])}}
        each.config |= {"teacher": {"kind": "none"}, "h": 4, "n": 2} | config
    return replace(made, group=group, overrides=[f"{key}={x}" for key, x in config.items()])


ROWS = [
    with_settings("base", 0.2),
    with_settings("one", 0.5, "(A)", h=1),
    with_settings("eight", 0.201, "(A)", h=8),
    with_settings("deep", 0.3, "(B)", n=4),
]
PAPER = Layout(settings={"n": "N", "h": "h"}, columns=["bleu"], digits=1, latex={"N": "$N$"})


def bold(results):
    return [each["label"] for each in results["rows"] if each["metrics"]["bleu"]["best"]]


def test_a_noisy_row_is_not_bold_below_one_that_is_not():
    noisy = row("noisy", 0.2)
    noisy.replicates[2] = row("noisy", 0.6).replicates[2]
    assert bold(table(row("a", 0.2), noisy)) == ["a", "noisy"]
    assert bold(table(row("a", 0.2), row("b", 0.27), noisy)) == ["a"]


def test_bold_is_the_best_and_its_equals_and_nothing_with_one_seed():
    assert bold(table(*ROWS)) == ["base", "eight"]
    assert bold(table(row("a", 0.5), row("b", 0.2), row("c", 0.201))) == ["b", "c"]
    assert bold(table(row("a", 0.5), row("b", 0.2), row("c", 0.22, seeds=[1]))) == ["b"]
    assert bold(table(row("a", 0.5), row("b", 0.2, seeds=[1]))) == []


def test_settings_are_blank_where_they_are_the_baselines():
    header, *lines = overview(table(*ROWS, layout=PAPER))
    assert header == ["", "N", "h", "BLEU"]
    assert [line[:3] for line in lines] == [
        ["base", "2", "4"], ["(A)", "", "1"], ["", "", "8"], ["(B)", "4", ""],
    ]  # fmt: skip
    assert len(lines[0][3].partition(" ")[0].partition(".")[2]) == 1


def test_headings_stand_above_rows_that_have_labels():
    labels = [line[0] for line in overview(table(*ROWS))[1:]]
    assert labels == ["base", "(A)", "one", "eight", "(B)", "deep"]


def test_the_page_opens_with_the_answer_and_the_table():
    results = table(*ROWS)
    opening, folded = markdown.render(outline(results, [], [])).split("<details>", 1)
    title, answer, grid, *_ = opening.split("\n\n")
    assert (title, answer, grid[:5]) == ("# name", results["answer"], "| Row")
    assert (answer.count(". ") + 1, "'one' (−" in answer) == (2, True)
    assert "one is worse than the baseline" in folded


def test_a_tiny_but_clear_difference_shows_its_digits():
    results = table(*ROWS)
    scale, cell = Scale.of(results, "bleu"), results["rows"][1]["metrics"]["bleu"]
    tiny = cell | {"delta": 0.0012, "interval": [0.0011, 0.0013]}
    assert scale.delta(tiny) == "+0.0012 [+0.0011, +0.0013]"
    noisy = cell | {"delta": -0.001, "interval": [-1, 1], "p": 0.9}
    assert scale.delta(noisy) == "+0.00 [−1.00, +1.00]"
    barely = cell | {"delta": -1, "interval": [-2, -0.001], "p": 0.049}
    assert scale.delta(barely) == "−1.00 [−2.00, −0.00]"
    assert scale.delta(cell | {"delta": 0, "interval": [0, 0], "p": 1}) == "0"


def test_identical_outputs_changed_nothing_only_if_the_losses_agree():
    def said(loss):
        other = row("b", valid={"bleu": 1.0, "loss": loss})
        return " ".join(table(row("a"), other)["warnings"])

    assert ("changed nothing" in said(2.0), "changed nothing" in said(2.5)) == (True, False)
    assert "their losses differ" in said(2.5)


@pytest.mark.parametrize(("search", "is_warned"), [("speculative", False), ("beam", True)])
def test_a_faster_route_to_the_same_outputs_gets_no_warning(search, is_warned):
    rows = [
        with_settings(x, 0.2, search=config_of(f"search={x}").written()["search"])
        for x in ("greedy", search)
    ]
    for ours, theirs in zip(*(each.replicates for each in rows), strict=True):
        theirs.result = ours.result
    assert ("identical outputs" in " ".join(table(*rows)["warnings"])) == is_warned


def test_rows_that_differ_in_one_number_are_a_curve():
    found = {x.key: [n for n, _ in x.points] for x in series_of(StudyTable("", None, "bleu", ROWS))}
    assert found == {"h": [1, 4, 8], "n": [2, 4]}


@pytest.mark.slow
@pytest.mark.figures
def test_the_layout_is_kept_by_the_folder_and_changed_in_place():
    ReportFolder.named("t").write(StudyTable("t", None, "bleu", ROWS, layout=PAPER), {})
    assert Path("reports/t/figures/trends.svg").exists()
    results = ablatory.report("t", "report.digits=3")
    assert (results["report"], overview(results)[0]) == ("reports/t", ["", "N", "h", "BLEU"])
    assert ablatory.report("t")["layout"]["digits"] == 3
    with pytest.raises(ablatory.InputError, match=r"'blue', which .* its metrics are .*bleu"):
        ablatory.report("t", "report.columns=[blue]")


def test_latex_for_a_heading_that_the_table_lacks_is_named(capsys):
    layout = PAPER.model_copy(update={"latex": {"N": "$N$", "H": "$h$", "(A)": "A", "BLEU": "B"}})
    ReportFolder.named("t").write(StudyTable("t", None, "bleu", ROWS, layout=layout), {})
    assert re.findall("report.latex has '(.*?)'", capsys.readouterr().err) == ["H"]


def test_a_screening_has_no_column_of_differences():
    layout = Layout(columns=["bleu", "delta"])
    assert not list(layout.mistakes(["bleu"], "grid"))
    assert "leave delta and p out" in str(*layout.mistakes(["bleu"], "screening"))


@pytest.mark.slow
@pytest.mark.parametrize(("layout", "kind"), [(PAPER, "table"), (Layout(), "table*")])
def test_a_table_fits_its_place_in_a_two_column_article(layout, kind, compile_latex):
    results = table(*ROWS, layout=layout)
    source = latex.render(results)
    assert rf"\begin{{{kind}}}" in source
    assert ("$N$ & h" in source, "Holm" in source.partition(r"\caption")[2]) == (
        layout is PAPER,
        False,
    )
    pdf = compile_latex(r"\twocolumn Text." + source)
    assert "Overfull" not in pdf.with_suffix(".log").read_text()
    text = subprocess.run(["pdftotext", pdf, "-"], capture_output=True, text=True).stdout
    assert "(B)" in text
    assert legends.method(results).split()[0] in text


@pytest.mark.slow
@pytest.mark.usefixtures("inline")
def test_perplexity_is_the_exponential_of_the_loss_and_costs_no_training():
    words = toy("trainer.precision=32", "seed=1,2")
    ablatory.study(*words)
    rows = ["decoder=at,nat_ctc", "metrics=[ppl,bleu]", "report.settings=[decoder,model.layers]"]
    results = ablatory.study(*words, *rows, "report.split=valid")
    assert results["steps"]["ran"].count("train") == 2  # those of the second row
    first, second = results["rows"]
    wanted = [math.exp(each["loss"]) for each in first["valid_by_seed"]]
    torch.testing.assert_close(first["metrics"]["ppl"]["values"], wanted, rtol=1e-4, atol=0)
    assert (second["metrics"]["ppl"]["values"], results["lower_is_better"]) == ([], ["ppl"])
    assert first["settings"] == {"decoder": "at", "model.layers": "1"}
    assert "bleu" in results["by_example"]
