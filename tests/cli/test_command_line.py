import json
import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
import yaml
from builders import REFERENCES, REPOSITORY, noisy, toy, write_lines

from ablatory.cli.main import main
from ablatory.config.compose import Composer
from ablatory.errors import InputError


@pytest.fixture
def call(capsys):
    def run(*words, status=0):
        capsys.readouterr()
        assert main(words) == status
        return capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trian", "did you mean 'train'"),
        ("train --dryrun", "did you mean '--dry-run'"),
        ("train --json optim.lr=fast", "optim.lr"),
        ("train --config-dir absent", "absent"),
        ("study absent/file.yaml", "no such study file"),
        ("report absent", "no results.json"),
        ("generate r123", "no run"),
        ("generate", "RUN"),
        ("runs shwo", "did you mean 'show'"),
        ("runs diff r1", "runs diff RUN RUN"),
        ("score --ref a --system b", "NAME=FILE"),
        ("score --ref a --system b=c", "a: no such file"),
    ],
)
def test_a_wrong_request_gets_one_line_and_status_2(call, words, message):
    output = call(*words.split(), status=2)
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert message in output.err


def test_cfg_job_prints_the_config(call):
    assert yaml.safe_load(call("train", "seed=4", "--cfg", "job", "model=big").out)["seed"] == 4
    rows = yaml.safe_load_all(call("study", "attention.heads=1,2", "--cfg", "job").out)
    assert [row["attention"]["heads"] for row in rows] == [1, 2]


@pytest.mark.slow
def test_each_command_prints_for_people_and_for_programs(call, inline):
    words = toy("attention.heads=4,1", "study.name=heads", "study.question='[bold]x, y'")
    assert "7 steps would run" in call("study", *words, "--dry-run").out
    results = json.loads(call("study", *words, "--json").out)
    first, second = (row["runs"][0] for row in results["rows"])
    shown = call("report", "heads").out
    assert "[bold]x, y" in shown
    assert f"{results['rows'][1]['metrics']['chrf']['mean']:.2f}" in shown
    assert json.loads(call("report", "heads", "--json").out) == results
    assert f"{first}: done" in call("train", *toy()).out
    assert "diverged" in call("train", *toy("optim.lr=1000"), status=1).out
    assert [word in call("runs").out for word in (first, second, "failed")] == [True] * 3
    assert "attention.heads" in call("runs", "diff", first, second).out
    assert "Removed 2 folders" in call("runs", "prune", "--yes").out
    lines = write_lines("input", ["the cat", "", "a\u2028b"])
    assert call("generate", first, "search=beam", "--input", lines).out.count("\n") == 3
    assert len(json.loads(call("generate", first, "--input", lines, "--json").out)["outputs"]) == 3


def test_score_takes_files_as_seeds(call):
    for seed in (1, 2):
        write_lines(f"out {seed}", noisy(0.2, seed))
    words = [
        "--ref",
        write_lines("ref", REFERENCES),
        "--system",
        "a=out 1,out 2",
        "--system",
        "b=ref",
    ]
    results = json.loads(call("score", *words, "--metric", "ter", "--lang", "de", "--json").out)
    assert [len(row["metrics"]["ter"]["values"]) for row in results["rows"]] == [2, 1]


def imported_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split())


@pytest.mark.slow
def test_planning_and_reporting_import_no_torch():
    commands = "[getattr(ablatory, name) for name in ablatory.__all__]"
    planning = "ablatory.train('preset=fast', dry_run=True)"  # a study's counts parameters
    code = f"import ablatory, ablatory.cli.study; {commands}; {planning}"
    assert not imported_by(code) & {"torch", "pytorch_lightning", "wandb"}


@pytest.mark.parametrize("command", ["train", "sweep", "inspect", "report", "runs"])
def test_a_commands_help_imports_none_of_its_work(command):
    assert not imported_by(f"import ablatory.cli.{command}") & {"numpy", "hydra", "pydantic"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("error", [AttributeError, InputError])
def test_a_signal_that_a_library_turns_into_an_error_is_still_an_interruption(
    call, monkeypatch, stop, error
):
    def compose(*_):
        try:
            signal.raise_signal(stop)
        finally:
            raise error("half undone")

    monkeypatch.setattr(Composer, "change", compose)
    said = call("train", "--dry-run", status=128 + stop).err
    assert said == "ablatory: interrupted; the same command goes on where this one stopped\n"


def test_a_signal_that_arrives_in_a_finalizer_is_not_lost(call, monkeypatch):
    class Finalized:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def compose(*_):
        Finalized()
        time.sleep(20)

    monkeypatch.setattr(Composer, "change", compose)
    said = call("train", "--dry-run", status=128 + signal.SIGTERM).err
    assert said == "ablatory: interrupted; the same command goes on where this one stopped\n"


def test_help_imports_no_library():
    assert not imported_by("import ablatory.cli.main") & {"numpy", "hydra", "pydantic", "rich"}


@pytest.mark.slow
def test_the_wheel_runs_a_packaged_study_without_a_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=REPOSITORY, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall("site")
    # Unguarded, as a researcher's script is: workers must not run it again.
    script = """
import ablatory
from ablatory.config.places import packaged
print(packaged("conf"), packaged("experiments"))
small = "seed=1 data.pairs=100 trainer.max_steps=2 metrics=[bleu] search.max_ratio=0 logger=none"
print(*(len(row["runs"]) for row in ablatory.study("quickstart", *small.split())["rows"]))
"""
    done = subprocess.run(
        [sys.executable, write_lines("script.py", [script])],
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    site = Path("site/ablatory").resolve()
    assert done.stdout.split() == [f"{site}/conf", f"{site}/experiments", "1", "1", "1"], (
        done.stderr
    )
