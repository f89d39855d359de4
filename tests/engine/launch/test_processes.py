"""Real worker processes, and real signals."""

import json
import os
import pty
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from builders import toy, weights_of
from processes import OFTEN_SEEN, running, updates, wait_until
from torch.testing import assert_close
from warm import children, is_alive

import ablatory

pytestmark = pytest.mark.slow

WATCHED = ["model.dropout=0.1", *OFTEN_SEEN]


def test_a_run_survives_each_kind_of_stop_and_ends_as_if_unbroken(inline, monkeypatch):
    overrides = toy(*WATCHED, "trainer.max_steps=400")
    stops = [
        ("coordinator", signal.SIGINT, 130),
        ("coordinator", signal.SIGTERM, 143),
        ("coordinator", signal.SIGKILL, -9),
        ("worker", signal.SIGKILL, 1),
        ("server", signal.SIGKILL, 1),
    ]
    reached = 0
    for victim, stop, status in stops:
        with running("train", *overrides) as process:
            wait_until(lambda before=reached: max(updates(), default=0) > before)
            [server] = children(process.pid)
            [worker] = children(server)
            os.kill({"coordinator": process.pid, "server": server, "worker": worker}[victim], stop)
            _, errors = process.communicate(timeout=60)
        assert (process.returncode, "Traceback" in errors) == (status, False), errors
        wait_until(lambda family=(server, worker): not any(map(is_alive, family)), 30)
        assert not list(Path("runs/steps").glob("train-*"))
        [reached] = updates()

    resumed = ablatory.train(*overrides)
    assert resumed["steps"] == {"ran": ["train", "decode", "score"], "reused": ["prepare"]}
    monkeypatch.setenv("ABLATORY_HOME", "unbroken")
    assert_close(weights_of(resumed), weights_of(ablatory.train(*overrides)), atol=0, rtol=0)


def test_two_commands_at_once_make_each_step_once():
    words = ["train", *toy("trainer.max_steps=100", *WATCHED), "--json"]
    with running(*words) as first, running(*words) as second:
        runs = [json.loads(each.communicate(timeout=180)[0]) for each in (first, second)]
    assert runs[0]["status"] == runs[1]["status"] == "done"
    assert runs[0]["train"]["seconds"] == runs[1]["train"]["seconds"]
    assert sorted(runs[0]["steps"]["ran"] + runs[1]["steps"]["ran"]) == sorted(
        ["prepare", "train", "decode", "score"]
    )


def test_runs_train_side_by_side_under_one_live_display(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    screen, terminal = pty.openpty()
    words = toy(*WATCHED, "trainer.max_steps=200", "seed=1,2", "launcher.workers=2")
    with running("study", *words, terminal=os.ttyname(terminal)) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
        assert process.wait() == 0
    os.close(screen)
    frames = shown.decode().split("0 of 2 runs")
    assert any("left" in frame and frame.count("/200, loss") == 2 for frame in frames)


def test_a_failure_gives_status_1_and_its_own_log():
    with running("train", "-m", *toy("optim.lr=0.001,1000"), "--json") as process:
        output, errors = process.communicate(timeout=180)
    good, bad = json.loads(output)["rows"]
    assert (process.returncode, len(good["runs"]), len(bad["failed"])) == (1, 1, 1)
    assert "\x1b" not in errors
    assert "diverged" in Path(ablatory.runs("show", bad["failed"][0])["log"]).read_text()


def test_a_stopped_teacher_teaches_no_student():
    words = toy(*WATCHED, "trainer.max_steps=9999", "teacher=at")
    with running("train", *words) as process:
        wait_until(updates)
        os.kill(process.pid, signal.SIGTERM)
        assert process.wait(60) == 143
    assert [step.name.split("-")[0] for step in Path("runs/steps").iterdir()] == ["prepare"]
    assert len(list(Path("runs/work").iterdir())) == 1
    assert list(Path("runs/work").glob("train-*/checkpoints/state-*"))
