"""The repository's own reports."""

import json

import pytest
from builders import REPOSITORY

from ablatory.reporting import tables
from ablatory.reporting.folder import ReportFolder, is_sweep
from ablatory.reporting.formats import markdown
from ablatory.reporting.results import tabulate

REPORTS = sorted(file.parent for file in REPOSITORY.glob("reports/*/results.json"))


@pytest.mark.parametrize("folder", REPORTS, ids=lambda folder: folder.name)
def test_a_report_is_listed_current_and_free_of_corpus_text(folder):
    assert f"({folder.name}/report.md)" in (REPOSITORY / "reports/README.md").read_text()
    assert not list(folder.rglob("examples.json"))
    if not is_sweep(folder):
        results = tabulate(ReportFolder(folder).read()[0])
        assert results["answers"] == json.loads((folder / "results.json").read_text())["answers"]
        assert markdown.table(tables.overview(results)) in (folder / "report.md").read_text()


def test_the_readme_shows_a_committed_table():
    results = json.loads((REPOSITORY / "reports/attention/results.json").read_text())
    assert markdown.table(tables.overview(results)) in (REPOSITORY / "README.md").read_text()
