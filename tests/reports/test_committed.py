"""The repository's own reports."""

import json
import shutil
from pathlib import Path

import pytest
from builders import tracked

import ablatory
from ablatory.analysis.series import series_of
from ablatory.analysis.summary import tabulate
from ablatory.analysis.sweep import assessed
from ablatory.reports.folder import ReportFolder, is_sweep
from ablatory.reports.formats import markdown
from ablatory.reports.main_table import overview

NAMES = [Path(file).parent.name for file in tracked(":(glob)reports/*/results.json")]


def results_in(folder):
    return json.loads((folder / "results.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_report_is_listed_current_and_free_of_corpus_text(committed, name):
    saved = results_in(folder := committed / "reports" / name)
    assert f"({name}/report.md)" in (committed / "reports/README.md").read_text()
    assert not list(folder.rglob("examples.json"))
    if is_sweep(folder):
        assert assessed(saved) == saved
    else:
        results = tabulate(ReportFolder(folder).read()[0])
        assert (results["answers"], results["warnings"]) == (saved["answers"], saved["warnings"])
        assert markdown.table(overview(results)) in (folder / "report.md").read_text()


def test_the_readme_shows_a_committed_table(committed):
    results = results_in(committed / "reports/attention")
    assert markdown.table(overview(results)) in (committed / "README.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["attention", "nat"])
def test_a_report_holds_the_runs_that_its_study_asks_for(committed, real_data, name):
    real_data("multi30k")
    held = {x["label"]: x["runs"] for x in results_in(committed / "reports" / name)["rows"]}
    seeds = min(map(len, held.values()))  # a report may have only the study's first seeds
    asked = ablatory.study(name, dry_run=True)["rows"]
    assert seeds
    assert {x["label"]: x["runs"][:seeds] for x in asked} == held


@pytest.mark.slow
def test_one_id_with_other_outputs_keeps_its_own_row(committed):
    rows = results_in(ours := committed / "reports/attention")["rows"]
    theirs = Path(shutil.copytree(ours, "elsewhere"))
    for run, other in zip(rows[0]["runs"], rows[1]["runs"], strict=True):
        shutil.copy(ours / f"runs/{other}.npz", theirs / f"runs/{run}.npz")
        record, outputs = (json.loads((ours / f"runs/{x}.json").read_text()) for x in (run, other))
        (theirs / f"runs/{run}.json").write_text(
            json.dumps(record | {"outputs": outputs["outputs"]})
        )
    together = ablatory.report(ours, theirs, "report.name=both")
    assert [x["metrics"]["bleu"]["values"] for x in together["rows"]] == [
        pytest.approx(x["metrics"]["bleu"]["values"], rel=1e-12) for x in (*rows, rows[1])
    ]
    assert ablatory.report(together["report"]) == together


def test_training_all_weights_lies_on_no_curve_of_loras_rank(committed):
    [series] = series_of(ReportFolder(committed / "reports/t5").read()[0])
    assert [rank for rank, _ in series.points] == [4, 16]
