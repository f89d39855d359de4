"""A report's folder loses nothing."""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from builders import REFERENCES, contents, noisy, record_of, row, write_lines

import ablatory
from ablatory.analysis.table import StudyTable
from ablatory.reports.folder import ReportFolder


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
    ReportFolder.named("r").write(StudyTable("r", None, "bleu", rows), {})
    if fate == "of a later format":
        Path("reports/r/results.json").write_text('{"format": 2}')
    else:
        rows[1].replicates[0].result = record_of(REFERENCES) if fate == "made anew" else None
    before = Path("reports/r/results.json").read_text()
    for _ in range(2):
        ReportFolder.named("r").write(StudyTable("r", None, "bleu", rows), {})
    [kept] = Path("reports").glob("r--earlier-*/results.json")
    assert kept.read_text() == before


def scored(rate=0.2, **options):
    systems = {"a": write_lines("ref", REFERENCES), "b": write_lines("b", noisy(rate, 1))}
    return ablatory.score("ref", systems, name="mine", **options)


OWN = ["table.tex", "report.md", "report.html", "results.csv", "examples.json", "results.json"]


@pytest.mark.parametrize("examples", [0, 4])
def test_a_users_files_in_a_reports_folder_survive(examples):
    for name in (*OWN, "figures/effects.svg", "runs/weights.npz"):
        write_lines(f"reports/mine/{name}", [f"my own {name}"])
    before = contents("reports/mine")
    results = scored(examples=examples)
    assert set(before.values()) <= set(contents("reports/mine").values())
    assert ablatory.report("mine") == results
    assert "tabular" in Path("reports/mine/table.tex").read_text()


def test_an_edit_stays_until_the_numbers_change_and_is_then_set_aside(capsys):
    scored()
    (table := Path("reports/mine/table.tex")).write_text("my caption")
    scored()
    scored(examples=0)  # which changes the pages, and not the table
    assert table.read_text() == "my caption"
    for number, rate in enumerate((0.3, 0.4), 1):
        results = scored(rate)
        assert f"{results['rows'][1]['metrics']['bleu']['mean']:.2f}" in table.read_text()
        assert table.with_name(f"table.yours-{number}.tex").read_text() == "my caption"
        assert f"is now reports/mine/table.yours-{number}.tex" in capsys.readouterr().err
        table.write_text("my caption")


def test_a_folder_of_the_first_release_is_known_as_ours():
    scored()
    ledger = json.loads((file := Path("reports/mine/.rendered.json")).read_text())
    pages = {x: y for x, y in ledger["files"].items() if not x.endswith((".json", ".npz"))}
    file.write_text(json.dumps({"stamp": "old", "files": pages}))
    scored(metric="chrf", examples=0)
    assert not [x for x in contents("reports/mine") if "yours" in x or x == "examples.json"]


def test_an_edit_to_the_first_releases_results_is_set_aside():
    scored()
    (ledger := Path("reports/mine/.rendered.json")).write_text('{"stamp": "old", "files": {}}')
    os.utime(ledger, (0, 0))
    file = Path("reports/mine/results.json")
    file.write_text(edited := json.dumps(json.loads(file.read_text()) | {"note": "mine"}))
    scored()
    assert Path("reports/mine/results.yours-1.json").read_text() == edited


def test_a_writing_that_was_cut_short_leaves_nothing_to_set_aside(monkeypatch):
    def copy_until_the_page(source, place):
        if source.name == "report.md":
            raise KeyboardInterrupt
        return copy(source, place)

    scored()
    copy = shutil.copyfile
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(
            "ablatory.reports.owned.shutil", SimpleNamespace(copyfile=copy_until_the_page)
        )
        scored(0.3)
    scored(0.4)
    assert not [name for name in contents("reports/mine") if "yours" in name]
