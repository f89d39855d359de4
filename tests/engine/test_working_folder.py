"""Each run's own view of the project's files."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from ablatory.engine.store import Work
from ablatory.engine.working_folder import MOST_IN_A_FOLDER, own_working_folder
from ablatory.errors import RunError
from ablatory.reports.owned import LEDGER_FILE


@pytest.fixture
def work(tmp_path, monkeypatch):
    project = tmp_path / "lab/project"
    (project / "models/old").mkdir(parents=True)
    (project / "models/old/best.txt").write_text("by hand")
    (tmp_path / "lab/corpus.txt").write_text("text")
    monkeypatch.chdir(project)
    found = Work(project / "runs/work/call-0")
    found.output.mkdir(parents=True)
    return found


def files_in(folder):
    return {str(x.relative_to(folder)): x.read_text() for x in folder.rglob("*") if x.is_file()}


def test_a_run_reads_the_project_and_keeps_what_it_writes(work):
    with own_working_folder(work):
        assert files_in(Path("models")) == {"old/best.txt": "by hand"}
        assert Path("../corpus.txt").read_text() == "text"
        Path("models/old/best.txt").write_text("trained")
        Path("new.txt").write_text("new")
        assert Path("models/old/best.txt").read_text() == "trained"
    assert files_in(Path("models")) == {"old/best.txt": "by hand"}
    assert not Path("new.txt").exists()
    assert files_in(work.output) == {"files/models/old/best.txt": "trained", "files/new.txt": "new"}


def test_what_it_writes_above_the_project_is_kept_too(work):
    with own_working_folder(work):
        Path("../above.txt").write_text("kept")
    assert files_in(work.output) == {"files/above.txt": "kept"}


def test_a_large_folder_is_seen_whole(work):
    Path("data/train").mkdir(parents=True)
    for number in range(MOST_IN_A_FOLDER):
        Path(f"data/train/{number}.txt").touch()
    os.utime("data/train/0.txt", (time.time() + 1e6,) * 2)
    with own_working_folder(work):
        assert len(files_in(Path("data"))) == MOST_IN_A_FOLDER
    assert not os.listdir(work.output)


def test_a_report_is_linked_whole_and_leaves_its_neighbours_private(work):
    for folder in ("reports/study", "reports/figures"):
        Path(folder).mkdir(parents=True)
    for name in (LEDGER_FILE, *range(MOST_IN_A_FOLDER)):
        Path(f"reports/study/{name}").touch()
    with own_working_folder(work):
        assert Path("reports/study").is_symlink()
        Path("reports/figures/curve.txt").write_text("mine")
    assert files_in(work.output) == {"files/reports/figures/curve.txt": "mine"}


@pytest.mark.parametrize("caught", [(), (RunError,)])
def test_a_shared_file_that_changed_is_not_read(work, caught):
    def run():
        time.sleep(0.02)
        subprocess.run(["cp", "../corpus.txt", "models/old/best.txt"], check=True)
        with suppress(*caught):
            Path("models/old/best.txt").read_text()

    with pytest.raises(RunError, match=r"all runs share .*best\.txt"), own_working_folder(work):
        run()
