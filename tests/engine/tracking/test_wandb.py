import json
from pathlib import Path

import pytest
from builders import config_of, contents, curve_of, toy, write_lines
from offline_wandb import logged_runs

import ablatory
from ablatory.engine.scheduler import RunScheduler
from ablatory.engine.tracking.tracker import choose_mode


@pytest.mark.slow
def test_each_run_is_logged_once_in_each_of_its_studies(inline):
    overrides = toy("logger=wandb", "optim.lr=0.001,1000", "seed=1,2")
    good, bad = ablatory.study(*overrides, "study.name=first")["rows"]
    logged = {run["config"].get("run"): run for run in logged_runs()}
    [sent] = Path("runs/wandb").glob("offline-run-*-report-*/files/media/table/results*.json")
    table, report = json.loads(sent.read_text()), logged.pop(None)
    assert (report["group"], report["exit"]) == ("first", 0)
    assert table["data"][1][table["columns"].index("mean")] == good["metrics"]["chrf"]["mean"]
    assert {key: run["exit"] for key, run in logged.items()} == {
        **dict.fromkeys(good["runs"], 0),
        **dict.fromkeys(bad["failed"], 1),
    }
    run, stored = logged[good["runs"][1]], ablatory.runs("show", good["runs"][1])
    assert (run["group"], run["config"]["seed"], run["config"]["optim.lr"]) == ("first", 2, 0.001)
    assert run["summary"]["test/chrf"] == stored["test"]["chrf"]
    assert [at["train/loss"] for at in run["history"]] == [
        x["train/loss"] for x in curve_of(stored)
    ]

    reused = toy("logger=wandb", "optim.lr=0.001", "seed=1,2", "study.name=second")
    ablatory.study(*reused)
    folders = sorted(Path("runs/wandb").glob("offline-run-*"))
    assert sorted(run["group"] for run in logged_runs()) == ["first"] * 5 + ["second"] * 3
    ablatory.study(*reused)
    assert sorted(Path("runs/wandb").glob("offline-run-*")) == folders


@pytest.mark.slow
def test_a_resumed_run_has_one_whole_curve(inline, monkeypatch):
    def interrupt_once_shown(self, run):
        self.tracker.show(run, "cut", curve_of({"dir": f"runs/{run.id}"})[:2])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(RunScheduler, "_finish", interrupt_once_shown)
        ablatory.train(*toy("logger=wandb"))
    assert [run["exit"] for run in logged_runs()] == [1]
    ablatory.train(*toy("logger=wandb"))
    [run] = logged_runs()
    assert (run["exit"], [at["update"] for at in run["history"]]) == (0, [1, 2, 3, 4, 5, 6])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "is_sent"),
    [
        ("", False),
        ("logger.samples=true", True),
        ("data=demo data.pairs=200 data.train=null data.valid=null", True),
        ("data=demo data.pairs=200 data.train=null", False),
    ],
)
def test_sentences_of_ones_own_are_sent_only_when_asked_for(inline, words, is_sent):
    run = ablatory.train(*toy("logger=wandb", *words.split()))
    source = json.loads(Path(run["dir"], "score/samples.json").read_text())[0][0]
    assert any(source.encode() in file for file in contents("runs/wandb").values()) == is_sent


def test_it_is_offline_unless_logged_in(monkeypatch):
    logger = config_of().logger
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
    write_lines("netrc", ["machine elsewhere login user password secret"])
    assert choose_mode(logger) == "offline"
    write_lines("netrc", ["machine 127.0.0.1:9 login user password secret"])
    assert choose_mode(logger) == "online"
    write_lines("wandb/settings", ["[default]", "mode = offline"])
    assert choose_mode(logger) == "offline"
    monkeypatch.setenv("WANDB_MODE", "disabled")
    assert choose_mode(logger) == "disabled"


def test_no_logger_writes_nothing(inline):
    ablatory.train(*toy("logger=none"))
    assert not Path("runs/wandb").exists()
