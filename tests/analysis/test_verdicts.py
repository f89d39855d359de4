"""Stars only where the evidence supports them, through the public commands."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from builders import REFERENCES, noisy, row, toy, write_lines
from significance import REGIMES, rates

import ablatory
from ablatory.analysis.table import Replicate, StudyTable
from ablatory.reports.folder import ReportFolder


def reported(*rows):
    ReportFolder.named("made").write(StudyTable("made", None, "bleu", list(rows)), {})
    return ablatory.report("made")


def verdicts(results):
    return [answer["verdict"] for answer in results["answers"][1:]]


def stars(results):
    return [cell["significant"] for x in results["rows"][1:] for cell in x["metrics"].values()]


def files(name, rate, seeds=(1, 2, 3), references=REFERENCES):
    return [write_lines(f"{name}{seed}", noisy(rate, seed, references)) for seed in seeds]


def test_a_copy_of_a_file_is_no_further_seed():
    [first], [second] = files("a", 0.5, [1]), files("b", 0.1, [1])
    copies = {
        x: [file, shutil.copy(file, f"{file}-again")]
        for x, file in zip("ab", (first, second), strict=True)
    }
    results = ablatory.score(write_lines("ref", REFERENCES), copies)
    assert (verdicts(results), stars(results)) == (["one seed"], [False, False])
    assert "'a' was given 2 files, of which 1 differ" in results["warnings"][0]
    assert ablatory.report(results["report"]) == results


@pytest.mark.figures
@pytest.mark.parametrize("sentences", [1, 9])
def test_a_tiny_test_set_gives_no_p_value(sentences):
    references = REFERENCES[:sentences]
    systems = {
        "a": files("a", 0.7, references=references),
        "b": files("b", 0.1, references=references),
    }
    results = ablatory.score(write_lines("ref", references), systems)
    cell = results["rows"][1]["metrics"]["bleu"]
    assert (verdicts(results), cell["p"], cell["delta"] > 0) == (["too few sentences"], None, True)
    assert (
        "§ No verdict, since the test set is too small."
        in Path(results["report"], "report.md").read_text()
    )


def with_failures(found):
    found.replicates += [Replicate(f"r{found.label}{n}", n, error="diverged") for n in range(3, 10)]
    return found


def test_the_seeds_that_survived_can_only_show_that_their_row_is_worse():
    results = reported(
        row("a", 0.3), with_failures(row("good", 0.1)), with_failures(row("bad", 0.6))
    )
    assert (verdicts(results), stars(results)) == (
        ["seeds failed", "worse"],
        [False] * 2 + [True] * 2,
    )
    assert "7 of the 10 seeds of 'good' failed" in results["answers"][1]["text"]
    results = reported(with_failures(row("a", 0.3)), row("good", 0.1), row("bad", 0.6))
    assert verdicts(results) == ["better", "seeds failed"]


def test_a_baseline_that_has_not_learnt_gives_no_verdicts():
    results = reported(row("a", 0.95), row("b", 0.6))
    assert (verdicts(results), stars(results)) == (["not learnt"], [False, False])
    assert "'a' has hardly learnt anything" in results["warnings"][0]


def test_an_interval_beside_zero_is_said_not_to_survive_the_correction():
    peers = [row(f"peer {n}", 0.3, seeds=range(3 * n, 3 * n + 3)) for n in range(2, 12)]
    results = reported(row("a", 0.3), row("b", 0.265, seeds=(41, 42, 43)), *peers)
    doubtful = 0
    for each, answer in zip(results["rows"][1:], results["answers"][1:], strict=True):
        low, high = (cell := each["metrics"]["bleu"])["interval"]
        assert ("not distinguishable" in answer["text"]) == (low < 0 < high)
        if not (low < 0 < high or cell["significant"]):
            assert "does not survive the correction" in answer["text"]
            doubtful += 1
    assert doubtful


@pytest.mark.slow
def test_an_idle_search_factor_leaves_a_main_effect_as_it_was(inline):
    words = toy("positions=sinusoidal,none", "seed=1,2,3", "study.metric=chrf")
    alone = ablatory.study(*words)["rows"][1]["metrics"]["chrf"]
    crossed = ablatory.study(*words, "search.max_ratio=2,2.0001,2.0002,2.0003")
    assert crossed["main_effects"][0]["interval"] == pytest.approx(alone["interval"])
    assert np.ptp(alone["interval"]) > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "is_paired"),
    [
        ("search=beam", True),
        ("teacher=at", True),
        ("teacher=at, teacher.seed=1", False),
        ("model.ffn=16", False),
    ],
)
def test_rows_are_paired_where_each_seed_shares_a_training(inline, monkeypatch, words, is_paired):
    monkeypatch.setattr("ablatory.recipes.seq2seq.steps.distil.translator_of", lambda *_: list)
    write_lines("study.yaml", ["rows:", "  a: {}", f"  b: {{{words.replace('=', ': ')}}}"])
    study = ablatory.study("study.yaml", *(x for x in toy("seed=1,2") if "ffn" not in x))
    cell = study["rows"][1]["metrics"]["chrf"]
    assert cell["paired"] == is_paired
    of_store = ablatory.report(*(run for each in study["rows"] for run in each["runs"]))
    assert of_store["rows"][1]["metrics"]["chrf"]["interval"] == cell["interval"]
    for file in Path(study["report"], "runs").glob("*.json"):  # as the first release wrote them
        file.write_text(json.dumps(json.loads(file.read_text()) | {"trainings": []}))
    assert ablatory.report(study["report"])["rows"][1]["metrics"]["chrf"] == cell


@pytest.mark.parametrize(
    ("tried", "verdict", "said"),
    [
        (None, "collapsed", "no lower rate was tried"),
        ({"valid": None}, "collapsed", "(optim.lr=0.001) failed"),
        (
            {"valid": {"bleu": 20.0}},
            "collapsed",
            "but one seed at a lower rate (optim.lr=0.001) reached 20",
        ),
        ({"valid": {"bleu": 5.0}}, "worse", "did not mend that: it reached 5"),
    ],
)
def test_a_collapsed_row_is_worse_only_if_a_lower_rate_did_not_help(tried, verdict, said):
    curve = [{"update": 50, "valid/loss": 3.0}, {"update": 100, "valid/loss": 3.0}]
    fallen = row("b", 0.7, valid={"bleu": 4.0}, curve=curve)
    fallen = replace(fallen, lower_rate=tried and {"run": "r1", "seed": 1, "lr": 0.001} | tried)
    results = reported(row("a", valid={"bleu": 30.0}), fallen)
    assert (verdicts(results), stars(results)) == ([verdict], [verdict == "worse"] * 2)
    assert said in results["answers"][1]["text"]


@pytest.mark.parametrize(("score", "is_named"), [(10.0, True), (16.0, False)])
def test_one_collapsed_seed_is_named_though_the_mean_hides_it(score, is_named):
    usual, fallen = (row("b", valid={"bleu": x}).replicates for x in (30.0, score))
    mixed = replace(row("b"), replicates=[fallen[0], *usual[1:]])
    warnings = reported(row("a", 0.3, valid={"bleu": 30.0}), mixed)["warnings"]
    said = "'b', seed 0, collapsed to a validation BLEU of 10, where another seed has 30."
    assert [x[: len(said)] for x in warnings if "collapsed" in x] == [said] * is_named


@pytest.mark.slow
def test_a_study_tries_a_collapsed_row_once_at_a_lower_rate(inline, monkeypatch):
    monkeypatch.setattr("ablatory.recipes.seq2seq.warnings.UNLEARNT_BELOW", {})
    monkeypatch.setattr("ablatory.analysis.doubts.COLLAPSED_BELOW", 100)  # any row has
    rows = [
        "rows:",
        "  a: {}",
        "  b: {positions: none}",
        "  c: {optim.lr: 0.01}",
        "  d: {search: beam}",
    ]
    words = write_lines("study.yaml", rows), *toy("seed=1,2", "study.metric=chrf")
    results = ablatory.study(*words)
    slower = ablatory.train(*toy("positions=none", "optim.lr=0.001"))
    tried = {"run": slower["id"], "seed": 1, "lr": 0.001, "valid": slower["valid"]}
    assert [each["lower_rate"] for each in results["rows"]] == [None, tried, None, None]
    assert (results["steps"]["ran"].count("train"), slower["steps"]["ran"]) == (7, [])
    assert ablatory.report(results["report"]) == results
    shutil.rmtree("runs")
    tries, write = [], ReportFolder.write

    def spy(folder, table, *others, **options):
        tries.append(table.rows[1].lower_rate)
        return write(folder, table, *others, **options)

    monkeypatch.setattr(ReportFolder, "write", spy)
    ablatory.study(*words, "seed=1,2,3", f"study.reuse={results['report']}", "study.name=more")
    assert (len(tries) > 1, tries) == (True, [tried] * len(tries))  # partial reports too
    again = ablatory.study(*words, f"study.reuse={results['report']}")
    assert (again["rows"], again["steps"]["ran"]) == (results["rows"], [])


@pytest.mark.slow
@pytest.mark.parametrize("regime", ["a main effect across 4 searches", "2 seeds against 10"])
def test_the_benchmark_finds_few_effects_that_are_not_there(regime):
    alarms, power = rates(REGIMES[regime], repetitions=60)
    assert alarms < 0.12 < power
