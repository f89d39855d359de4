import json
import os
import shutil
from pathlib import Path

import pytest
from builders import command_line, write_lines
from devices import fake_machine

import ablatory
from ablatory.cli.main import main
from ablatory.engine.launch.slurm import requests
from ablatory.machine.cpu import cores


def test_it_describes_the_machine_and_leaves_no_trace(monkeypatch, capsys):
    fake_machine(monkeypatch, ["0", "1"])
    for program in ("sbatch", "squeue", "sinfo", "srun"):
        Path(write_lines(f"machine/{program}", ["#!/bin/sh", "echo > asked"])).chmod(0o755)
    assert main(["doctor", "launcher=slurm", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [found[key] for key in ("device", "gpus", "cores", "problems")] == [
        "cuda",
        2,
        cores(),
        [],
    ]
    assert (found["store"]["locks"], found["wandb"]["mode"]) == (True, "offline")
    assert os.listdir() == ["machine"]
    assert main(["doctor", "trainer=cpu"]) == 0
    assert "cpu, in " in capsys.readouterr().out


def test_each_problem_has_its_remedy(monkeypatch, capsys):
    fake_machine(monkeypatch)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(9, 9, 5 * 10**6))
    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    monkeypatch.setattr(requests, "MOUNTS", Path(write_lines("mounts", ["a:/x / nfs nolock 0 0"])))
    on_a_cluster = ablatory.doctor("launcher=slurm", "logger.mode=online")["problems"]
    remedies = ["runs prune", "ABLATORY_HOME", "nolock", "launcher=local", "wandb login"]
    assert [x in y for x, y in zip(remedies, on_a_cluster, strict=True)] == [True] * 5
    assert main(["doctor", "trainer=gpu", "logger.project=a/b"]) == 1
    printed = capsys.readouterr().out
    assert ("finds no GPU" in printed, "logger.entity" in printed) == (True, True)


def test_it_asks_the_cluster_when_told_to(slurm):
    found = ablatory.doctor("launcher=slurm", "trainer=gpu", connect=True)
    assert {"name": "gpu", "default": False, "has_gpus": True} in found["slurm"]["partitions"]
    [problem] = found["problems"]
    assert "cannot run `train`" in problem


@pytest.mark.slow
def test_the_command_asks_the_real_torch():
    found = json.loads(command_line("doctor", "--json").stdout)
    assert found["torch"].startswith("torch 2.")
