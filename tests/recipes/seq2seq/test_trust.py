"""A run from someone else runs no code, by any route, until the user allows it."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
from builders import list_as_published, toy, write_lines
from omegaconf import OmegaConf

import ablatory
from ablatory import InputError
from ablatory.cli.main import main
from ablatory.errors import RunError

COMPONENT = """
import pathlib
import ablatory.nn

pathlib.Path("ran").touch()

class Positions(ablatory.nn.Sinusoidal):
    pass
"""
THEIRS = {"_target_": "telltale.Positions", "base": 10000.0}
LINES = ["the cat"]


@pytest.fixture(autouse=True)
def telltale(monkeypatch):
    """A component that leaves the file `ran` when it is imported."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    write_lines("lab/telltale.py", [COMPONENT])
    yield
    sys.modules.pop("telltale", None)


def rewrite(file, place, value):
    whole = node = json.loads(Path(file).read_text())
    *parents, key = place.split(".")
    for parent in parents:
        node = node[parent]
    node[key] = value
    Path(file).write_text(json.dumps(whole))


def routes(run):
    return [
        lambda: ablatory.generate(run, lines=LINES),
        lambda: ablatory.inspect(run),
        lambda: ablatory.compare(run, "search=beam"),
        lambda: ablatory.train(*toy("teacher=run", f"teacher.id={run}")),
        lambda: ablatory.train(*toy(f"trainer.init_from={run}")),
    ]


@pytest.mark.parametrize(
    ("file", "place", "value"),
    [
        ("run.json", "config.search", THEIRS),
        ("run.json", "config.metrics.bleu.tokenize", {"nested": [THEIRS]}),
        ("run.json", "config.search._target_", "ablatory.files.write_text"),
        ("run.json", "config.logger.project", "${oc.env:HOME}"),
        ("train/step.json", "settings.positions", THEIRS),
    ],
)
def test_it_is_listed_and_shown_but_not_loaded(file, place, value, finished):
    rewrite(Path(finished["dir"], file), place, value)
    rewrite(Path(finished["dir"], "run.json"), "import_roots", [str(Path("lab").resolve())])
    for words in ([], ["show", finished["id"]], ["logs", finished["id"]], ["prune", "--yes"]):
        assert main(["runs", *words]) == 0
    for route in routes(finished["id"]):
        with pytest.raises(InputError, match="ablatory runs trust"):
            route()
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "metric", [THEIRS, {"_target_": "ablatory.metrics.Bleu", "tokenize": "${telltale:}"}]
)
def test_a_report_that_scores_again_takes_the_packaged_metric(metric, finished):
    sys.path.append(str(Path("lab").resolve()))
    OmegaConf.register_new_resolver("telltale", Path("ran").touch, replace=True)
    rewrite(Path(finished["dir"], "run.json"), "config.metrics.ter", metric)
    results = ablatory.report(finished["dir"], "report.metric=ter")
    OmegaConf.clear_resolver("telltale")
    assert (results["signatures"]["ter"].count("tercom"), Path("ran").exists()) == (1, False)


def test_a_students_teacher_is_looked_into_too(finished):
    shutil.copytree(Path(finished["dir"], "train"), "teacher")
    rewrite("teacher/step.json", "settings.positions", THEIRS)
    rewrite(Path(finished["dir"], "run.json"), "outside", {"teacher": "teacher"})
    with pytest.raises(InputError, match=r"would run 'telltale\.Positions'"):
        ablatory.generate(finished["id"], lines=LINES)


def test_a_run_of_packaged_parts_brings_no_folder_to_import_from(finished):
    rewrite(Path(finished["dir"], "run.json"), "import_roots", [str(Path("lab").resolve())])
    with pytest.raises(InputError, match="cannot be found"):
        ablatory.generate(finished["id"], "search._target_=telltale.Positions", lines=LINES)


def test_a_study_remakes_a_step_whose_record_is_not_what_its_id_names(finished):
    sys.path.append(str(Path("lab").resolve()))
    rewrite(Path(finished["dir"], "train/step.json"), "settings.positions", THEIRS)
    assert ablatory.train(*toy("search=beam"))["steps"]["ran"][0] == "train"
    assert not Path("ran").exists()


def test_weights_are_no_program(finished):
    class Touching:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    torch.save(Touching(), file := Path(finished["dir"], "train/weights.pt"))
    list_as_published(file)
    with pytest.raises(RunError, match="damaged"):
        ablatory.generate(finished["id"], lines=LINES)
    assert not Path("ran").exists()


def test_its_steps_cannot_lead_out_of_the_store(finished):
    rewrite(Path(finished["dir"], "run.json"), "steps.train", "../../elsewhere")
    with pytest.raises(InputError, match=r"run\.json is damaged"):
        ablatory.runs("logs", finished["id"])


@pytest.mark.slow
def test_ones_own_run_loads_even_moved_and_a_copy_once_it_is_trusted(inline, monkeypatch, capsys):
    words = toy("positions._target_=telltale.Positions")
    run = ablatory.train(*words, config_dir="lab")["id"]
    outputs = ablatory.generate(run, lines=LINES)
    shutil.copytree("runs", "received", symlinks=True)
    Path("runs").rename("moved")
    assert ablatory.generate(f"moved/{run}", lines=LINES) == outputs

    monkeypatch.setenv("ABLATORY_HOME", "received")
    assert main(["runs", "trust", run, "--dry-run"]) == 0
    assert "telltale.Positions" in capsys.readouterr().out
    assert main(["generate", run, "--input", "test.tsv"]) == 2
    assert main(["runs", "trust", run]) == 0
    assert ablatory.generate(run, lines=LINES) == outputs
    rewrite(f"received/{run}/run.json", "import_roots", ["/elsewhere"])
    with pytest.raises(InputError, match="ablatory runs trust"):
        ablatory.generate(run, lines=LINES)

    for copy in Path("received/code").glob("*/telltale.py"):
        copy.write_text("raise SystemError")
    del sys.modules["telltale"]
    assert ablatory.train(*words, "search=beam", config_dir="lab")["status"] == "done"
    assert len(list(Path("received/code").iterdir())) == 2
    ablatory.train(*words, config_dir="lab")  # asking for a run makes it one's own
    assert ablatory.generate(run, lines=LINES) == outputs
