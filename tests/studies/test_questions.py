"""Columns, contrasts, added seeds, forecasts, and reports made afterwards."""

import json
import shutil
from pathlib import Path

import pytest
from builders import noisy, row, table, toy, write_lines, write_pairs
from sacrebleu.metrics import CHRF

import ablatory
from ablatory.analysis.cells import half_width
from ablatory.analysis.table import StudyTable
from ablatory.studies.more_runs import lacking_a_spread, seeds_wanted
from ablatory.text import demo

pytestmark = pytest.mark.usefixtures("inline")

TWO_ROWS = "positions=sinusoidal,none"


def labels(results):
    return [each["label"] for each in results["rows"]]


@pytest.mark.slow
@pytest.mark.figures
def test_a_test_set_as_columns_with_contrasts_and_quotes():
    write_pairs("other.tsv", demo.generate(200)["test"][20:35])
    write_lines(
        "paper.yaml",
        [
            "rows: {A: {}, B: {search: beam}, C: {search.max_extra: 2}}",
            "vary: {data.test: [test.tsv, other.tsv]}",
            "columns: data.test",
            "contrasts: [[B, C]]",
            "quoted: {Wu 2021: {other.tsv: {bleu: 41.02}}}",
        ],
    )
    results = ablatory.study("paper.yaml", *(x for x in toy() if "data.test" not in x))
    assert results["steps"]["ran"].count("train") == 1
    assert [(x["line"], x["metrics"]["chrf"]["p"] is None) for x in results["rows"]] == 2 * [
        ("A", True),
        ("B", False),
        ("C", False),
    ]
    assert [x["second"] for x in results["contrasts"]] == labels(results)[2::3]
    assert "| Wu 2021 ‡ | – | – | 41.02 | – |" in Path(results["report"], "report.md").read_text()
    assert ablatory.report(results["report"]) == results


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("study.columns=position", "did you mean 'positions'"),
        ("study.contrasts=[[1,3]]", "unknown row '3'"),
        ("study.contrasts=[2,'positions=none']", "names one row twice"),
        ("study.quoted={Wu:{blue:41}}", "did you mean 'bleu'"),
        ("study.quoted={Wu:{bleu:high}}", "should be a number"),
        ("study.half_width=0", "study.half_width=0 is not valid"),
        ("report.exampels=0", "did you mean 'report.examples'"),
    ],
)
def test_what_cannot_be_is_refused_before_training(word, message):
    with pytest.raises(ablatory.InputError, match=message):
        ablatory.study(*toy(TWO_ROWS, word), dry_run=True)


def test_width_alone_decides_who_gets_seeds():
    rows = [row("a"), row("narrow", 0.9), row("wide", 0.6), row("single", 0.95, [1])]
    narrow, wide = (half_width(x["metrics"]["bleu"]) for x in table(*rows)["rows"][1:3])
    assert narrow < wide
    layout = StudyTable("name", None, "bleu", rows)
    wanted = seeds_wanted(layout, 1.01 * narrow, most=10)  # though all differ beyond doubt
    assert wanted["a"] == wanted["wide"] > 3 >= wanted["narrow"]
    assert lacking_a_spread(layout) == {"single"}


@pytest.mark.slow
def test_seeds_are_added_until_the_width_or_the_cap():
    words = toy(TWO_ROWS, "study.metric=chrf", "study.max_seeds=3", "study.name=widths")
    assert [x["seeds"] for x in ablatory.study(*words, "study.half_width=99")["rows"]] == [
        [1, 2]
    ] * 2
    capped = ablatory.study(*words, "study.half_width=1e-6")
    assert [x["seeds"] for x in capped["rows"]] == [[1, 2, 3]] * 2
    assert [x["added_seeds"] for x in capped["rows"]] == [[3]] * 2
    assert ablatory.report("widths") == capped
    assert any("above the 1e-06 that was asked for" in text for text in capped["warnings"])
    written = Path("reports/widths/report.md").stat().st_mtime_ns
    again = ablatory.study(*words, "study.half_width=1e-6")
    assert (again["rows"], again["steps"]["ran"]) == (capped["rows"], [])
    assert Path("reports/widths/report.md").stat().st_mtime_ns == written
    assert [folder.name for folder in Path("reports").iterdir()] == ["widths"]


def test_a_dry_run_names_the_setting_and_scales_an_earlier_time():
    assert ablatory.train(*toy(), dry_run=True)["estimate"]["seconds"] is None
    trained = Path(ablatory.train(*toy())["dir"], "train")
    seconds = json.loads((trained / "step.json").read_text())["seconds"]

    def forecast(*overrides):
        plan = ablatory.train(*toy(*overrides), dry_run=True)["plan"]
        return {x["step"].split("-")[0]: x for x in plan if x["action"] == "run"}

    longer = forecast("trainer.max_steps=60")
    assert {x["why"] for x in longer.values()} == {"trainer.max_steps: 6 → 60"}
    assert longer["train"]["seconds"] == pytest.approx(10 * seconds, rel=0.3)
    outputs = [x for x in trained.iterdir() if x.name not in ("step.json", "log.txt")]
    assert longer["train"]["bytes"] == sum(file.stat().st_size for file in outputs)
    assert forecast("trainer.max_steps=6000")["train"]["seconds"] is None
    record = json.loads((trained / "step.json").read_text())
    record["summary"]["epochs"] = 0.0  # as a few updates on a large corpus are rounded
    (trained / "step.json").write_text(json.dumps(record))
    assert forecast("seed=9")["train"]["seconds"] is None
    assert forecast("search=beam")["decode"]["why"] == "search: search.Greedy → search.Beam"
    write_pairs("train.tsv", demo.generate(200)["train"][:150])
    assert forecast()["train"]["why"] == "the training text differs"


@pytest.mark.slow
def test_old_runs_and_other_outputs_make_a_new_report():
    study = ablatory.study(*toy(TWO_ROWS, "seed=1,2", "study.name=old"))
    later = ablatory.train(*toy("model.ffn=16"))
    grouped = ablatory.report("all")
    assert labels(grouped) == [
        "positions=sinusoidal model.ffn=32",
        "positions=none model.ffn=32",
        "positions=sinusoidal model.ffn=16",
    ]
    assert [x["runs"] for x in grouped["rows"]] == [
        *(x["runs"] for x in study["rows"]),
        [later["id"]],
    ]

    references = [line.split("\t")[1] for line in Path("test.tsv").read_text().splitlines()]
    theirs = {"fairseq": [write_lines(f"hyp{n}", noisy(0.1, n, references)) for n in (1, 2)]}
    settings = ["report.baseline=positions=none", "report.metric=chrF++"]
    before = Path("reports/old/results.json").read_bytes()
    new = ablatory.report("old", later["id"], *settings, systems=theirs)
    assert labels(new) == ["positions=none", "positions=sinusoidal", "model.ffn=16", "fairseq"]
    assert new["rows"][-1]["metrics"]["chrfpp"]["delta"] > 50
    outputs = Path(later["hypotheses"]).read_text().splitlines()
    expected = CHRF(word_order=2).corpus_score(outputs, [references]).score
    assert new["rows"][2]["metrics"]["chrfpp"]["mean"] == pytest.approx(expected)
    assert references[0].split()[0] in Path(new["report"], "report.md").read_text()
    assert Path("reports/old/results.json").read_bytes() == before

    with pytest.raises(ablatory.InputError, match="short has 1 lines, but the test set has 15"):
        ablatory.report("old", systems={"x": write_lines("short", ["a"])})
    shutil.rmtree("runs")
    assert ablatory.report(new["report"]) == new
    with pytest.raises(ablatory.InputError, match="the store does not have the outputs"):
        ablatory.report("old", "report.metric=ter")


@pytest.mark.slow
def test_labels_stay_short_when_one_command_has_run_on_two_corpora():
    for words in ("positions=sinusoidal", "positions=t5"):
        ablatory.train(*toy(words, "trainer.max_steps=1"))
    write_pairs("train.tsv", demo.generate(200)["train"][:150])
    ablatory.train(*toy("positions=t5", "trainer.max_steps=1"))
    found = labels(ablatory.report("all"))
    assert (found[0], len(set(found))) == ("positions=sinusoidal", 3)


@pytest.mark.slow
def test_stored_runs_find_their_rows_and_columns():
    study = ablatory.study(*toy(TWO_ROWS, "study.name=old"))
    second = ablatory.train(*toy("positions=none", "seed=2"))["id"]
    extended = ablatory.report("old", "all")
    assert labels(extended) == labels(study)
    assert extended["rows"][1]["runs"] == [*study["rows"][1]["runs"], second]
    assert extended["rows"][1]["command"].endswith("seed=1,2")

    write_pairs("other.tsv", demo.generate(200)["test"][20:35])
    ablatory.study(*toy(TWO_ROWS, "data.test=other.tsv"))
    rows = ablatory.report("all")["rows"]
    assert [(x["column"], x["line"], x["metrics"]["chrf"]["p"] is None) for x in rows] == [
        (f"data.test=[{file}]", line, line == "positions=sinusoidal")
        for file in ("test.tsv", "other.tsv")
        for line in labels(study)
    ]
