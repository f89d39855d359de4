"""What the first release stored. Never make it again: it stands for what users have."""

import json
import shlex
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from builders import REPOSITORY, contents

import ablatory


@pytest.fixture(autouse=True)
def released(inline):
    shutil.copytree(REPOSITORY / "tests/stores/format-1", ".", dirs_exist_ok=True)
    for manifest in Path("runs").glob("r*/run.json"):  # not every checkout can hold links
        for name, step in json.loads(manifest.read_text())["steps"].items():
            manifest.with_name(name).symlink_to(f"../steps/{step}")


def saved(name):
    return json.loads(Path("reports", name, "results.json").read_text())


def words_of(name):
    return [*shlex.split(saved(name)["command"])[2:], "logger=none"]


def test_its_store_opens_and_nothing_is_trained_again():
    before = contents("runs/steps")
    runs = defaultdict(list)
    for run in ablatory.runs()["runs"]:
        runs[run["status"]].append(run)
    assert {status: len(each) for status, each in runs.items()} == {"done": 3, "failed": 1}
    assert "diverged" in Path(runs["failed"][0]["log"]).read_text()
    for run in runs["done"]:
        assert ablatory.runs("show", run["id"]) == run
        again = ablatory.train(*run["overrides"], "metrics=[chrf]")
        assert (again["steps"]["ran"], again["test"]["chrf"]) == (["score"], run["test"]["chrf"])
    [row] = saved("seeds")["rows"]
    table = ablatory.study(*words_of("seeds"))
    assert table["steps"]["ran"] == []
    assert table["rows"][0]["metrics"]["chrf"]["values"] == row["metrics"]["chrf"]["values"]
    ablatory.runs("prune")
    assert before.items() <= contents("runs/steps").items()


def test_its_reports_render_without_the_store():
    shutil.rmtree("runs")
    study, sweep = saved("seeds"), saved("lengths")
    [row], [again] = study["rows"], ablatory.report("seeds")["rows"]
    assert (again["runs"], again["valid"]) == (row["runs"], row["valid"])
    assert again["metrics"]["bleu"].items() >= row["metrics"]["bleu"].items()
    assert ablatory.report("lengths")["trials"] == sweep["trials"]


@pytest.mark.slow
def test_its_sweep_goes_on():
    words, before = words_of("lengths"), saved("lengths")["trials"]
    assert ablatory.sweep(*words)["steps"]["ran"] == []
    *earlier, new = ablatory.sweep(*words, "sweep.trials=3")["trials"]
    assert [x["values"] for x in earlier] == [x["values"] for x in before]
    assert (new["state"], new["params"]) == ("complete", {"search.max_extra": 3})
