"""A report's folder loses nothing."""

import json
from pathlib import Path

import pytest
from builders import REFERENCES, record_of, row, write_lines

import ablatory
from ablatory.reporting.folder import ReportFolder
from ablatory.reporting.layout import Layout


@pytest.mark.parametrize("pattern", ["results.json", "runs/*.npz"])
def test_a_damaged_report_is_named_and_left_alone(pattern):
    folder = Path(ablatory.score(write_lines("ref", REFERENCES), {"a": "ref"})["report"])
    page, file = (folder / "report.md").read_text(), next(folder.glob(pattern))
    file.write_bytes(file.read_bytes()[:50])
    with pytest.raises(ablatory.InputError, match=file.stem):
        ablatory.report(folder)
    assert (folder / "report.md").read_text() == page


def test_a_later_format_and_a_misshapen_one_are_named():
    folder = Path(ablatory.score(write_lines("ref", REFERENCES), {"a": "ref"})["report"])
    results = json.loads((folder / "results.json").read_text())
    for change, message in [
        ({"format": 2}, "written by a later version"),
        ({"rows": [results["rows"][0] | {"label": None}]}, r"damaged \(rows.0.label"),
        ({"rows": [results["rows"][0] | {"runs": ["../x"]}]}, r"damaged \(rows.0.runs"),
        ({"rows": results["rows"] * 2}, "two rows have one label"),
        ({"contrasts": [{"first": "a", "second": "z"}]}, "a contrast names no row"),
    ]:
        (folder / "results.json").write_text(json.dumps(results | change))
        with pytest.raises(ablatory.InputError, match=message):
            ablatory.report(folder)


@pytest.mark.parametrize("fate", ["unfinished", "made anew", "of a later format"])
def test_results_that_would_be_lost_are_set_aside(fate):
    rows = [row("a"), row("b", 0.3)]
    ReportFolder.named("r").write(Layout("r", None, "bleu", rows), {})
    if fate == "of a later format":
        Path("reports/r/results.json").write_text('{"format": 2}')
    else:
        rows[1].replicates[0].record = record_of(REFERENCES) if fate == "made anew" else None
    before = Path("reports/r/results.json").read_text()
    for _ in range(2):
        ReportFolder.named("r").write(Layout("r", None, "bleu", rows), {})
    [kept] = Path("reports").glob("r--earlier-*/results.json")
    assert kept.read_text() == before
