import json
import shlex
import shutil
from pathlib import Path

import pytest
from builders import contents, toy

import ablatory
from ablatory.reports.folder import ReportFolder

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("inline")]

GRID = ["attention.heads=4,1", "seed=1,2", "study.name=heads"]


def test_a_study_shares_steps_and_is_not_made_twice():
    first = ablatory.study(*toy(*GRID))
    assert sorted(first["steps"]["ran"]) == sorted(["prepare", *["train", "decode", "score"] * 4])
    assert first == json.loads(Path("reports/heads/results.json").read_text())
    again = ablatory.study(*toy(*GRID))
    assert (again["steps"]["ran"], again["rows"]) == ([], first["rows"])
    single = ablatory.train(*toy("attention.heads=1", "seed=2"))
    assert (single["id"], single["steps"]["ran"]) == (first["rows"][1]["runs"][1], [])
    assert single["test"]["chrf"] == first["rows"][1]["metrics"]["chrf"]["values"][1]


def test_the_printed_commands_ask_for_the_same_runs():
    results = ablatory.study(*toy(*GRID))
    again = ablatory.study(*shlex.split(results["command"])[2:], dry_run=True)
    assert (again["name"], again["steps"]["ran"]) == ("heads", [])
    for row in results["rows"]:
        alone = ablatory.study(*shlex.split(row["command"])[2:], dry_run=True)
        assert alone["rows"][0]["runs"] == row["runs"]


def test_the_folder_outlives_the_store_and_holds_no_text_or_absolute_path(tmp_path):
    results = ablatory.study(*toy(*GRID, f"data.test={tmp_path}/test.tsv"))
    written = contents("reports/heads")
    sentence = Path("test.tsv").read_text().split("\t")[0]
    assert not any(str(tmp_path).encode() in x or sentence.encode() in x for x in written.values())
    shutil.rmtree("runs")
    Path("reports/heads/report.md").unlink()
    assert ablatory.report("heads") == results
    assert contents("reports/heads") == written

    assert ablatory.study(*toy(*GRID), dry_run=True)["steps"]["ran"].count("train") == 4
    reusing = toy(*GRID, "seed=1,2,3", "study.reuse=reports/heads")
    borrowed = ablatory.study(*reusing, dry_run=True)["borrowed"]
    assert sorted(borrowed) == sorted(run for row in results["rows"] for run in row["runs"])
    more = ablatory.study(*reusing)
    assert more["steps"]["ran"].count("train") == 2
    assert (
        more["rows"][1]["metrics"]["chrf"]["values"][:2]
        == results["rows"][1]["metrics"]["chrf"]["values"]
    )


def test_a_folder_that_names_no_trainings_is_paired_as_one_that_does():
    made = ablatory.study(*toy("search=greedy,beam", "seed=1,2,3", "study.name=searches"))
    for file in Path("reports/searches/runs").glob("*.json"):
        record = json.loads(file.read_text())
        del record["trainings"]
        file.write_text(json.dumps(record))
    cell = ablatory.report("searches")["rows"][1]["metrics"]["chrf"]
    assert (cell["paired"], cell) == (True, made["rows"][1]["metrics"]["chrf"])


def test_the_generated_corpus_has_no_languages_to_compare():
    with pytest.raises(ablatory.InputError, match="data=demo has no languages"):
        ablatory.study("data.target=de,fr", dry_run=True)


def test_a_report_of_other_runs_is_set_aside():
    first = ablatory.study(*toy("study.name=same"))
    second = ablatory.study(*toy("study.name=same", "seed=2"))
    [aside] = Path("reports").glob("same--earlier-*")
    assert ablatory.report(aside)["rows"] == first["rows"] != second["rows"]
    assert len(list(Path("reports/same/runs").iterdir())) == 2


def test_generated_text_is_named_as_such():
    mixed = toy("data=demo", "data.pairs=200", "data.train=null")
    results = ablatory.study(*mixed)
    [notice] = ablatory.train(*mixed)["warnings"]
    assert "train split is the demo's generated text" in notice
    assert notice in ablatory.report(results["name"])["warnings"]


def test_the_report_is_rewritten_as_each_run_ends(monkeypatch):
    finished, write = [], ReportFolder.write

    def spy(*arguments, **options):
        results = write(*arguments, **options)
        finished.append([len(row["runs"]) for row in results["rows"]])
        return results

    monkeypatch.setattr(ReportFolder, "write", spy)
    ablatory.study(*toy(*GRID, "launcher.workers=1"))
    assert finished == [[1, 0], [1, 1], [2, 1], [2, 2]]


def test_failed_runs_stop_no_others_and_are_tried_again(capsys):
    overrides = toy("optim.lr=1e-3,1000,2e-3,2000", "study.name=rates", "launcher.workers=1")
    rows = ablatory.study(*overrides)["rows"]
    assert [(len(row["runs"]), len(row["failed"])) for row in rows] == [(1, 0), (0, 1)] * 2
    assert rows[1]["metrics"]["bleu"]["mean"] is None
    assert (
        "| optim.lr=1000 | 0/1, 1 failed | failed |" in Path("reports/rates/report.md").read_text()
    )
    assert ablatory.report("rates")["rows"] == rows
    told = capsys.readouterr().err
    assert told.count("failed: diverged") == 2
    assert told.index("failed: diverged") < told.rindex(": done")
    assert ablatory.study(*overrides, dry_run=True)["steps"]["ran"].count("train") == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("attention.heads=4,3", "row 'attention.heads=3'"),
        ("tokenizer.vocab_size=200,6", "must be at least"),
        ("data.test=test.tsv,absent.tsv", "absent.tsv: no such file"),
        ("data.valid=[train.tsv,test.tsv]", "a list is one corpus"),
        ("data.test=~nobody-here/x", "no such file"),
        ("data.train=null", "data.train is not set"),
        ("metrics.bleu.tokenize=13b", "did you mean '13a'"),
        ("study.metric=blue", "did you mean 'bleu'"),
        ("study.name=../up", "cannot name"),
        ("study.reuse=absent", "no results.json"),
        ("logger.mode=online", "not logged in"),
        ("trainer.precision=16", "needs a GPU"),
    ],
)
def test_a_fault_in_any_row_is_refused_before_any_training(change, message):
    with pytest.raises(ablatory.InputError, match=message):
        ablatory.study(*toy(change))
    assert not list(Path("runs").glob("*/train-*"))
