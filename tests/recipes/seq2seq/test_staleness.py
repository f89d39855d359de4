"""What a run rests on is in its id, and what is reused though it is old is said."""

import json
import os
import sys
from pathlib import Path

import pytest
from builders import InlinePool, plan, toy, write_lines

import ablatory
from ablatory import InputError
from ablatory.engine.own_inputs import OwnInputs
from ablatory.engine.provenance import libraries, other_libraries

BESIDE = "os.path.join(os.path.dirname(__file__)"
COMPONENT = """
from ablatory.nn import Positions

class Mine(Positions):
    def __init__(self, shape, table=None, cache_dir=None):
        super().__init__(shape)
"""


@pytest.fixture(autouse=True)
def own_modules_forgotten(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.split(".")[0] in ("lab", "mine", "far")]:
        del sys.modules[name]


def component(*imports, module="mine", table="null"):
    write_lines(f"{module.replace('.', '/')}.py", [*imports, COMPONENT])
    settings = [f"_target_: {module}.Mine", f"table: {table}", "cache_dir: null"]
    write_lines("conf/positions/mine.yaml", settings)
    return toy("positions=mine")


def run_id(words):
    return ablatory.train(*words, dry_run=True)["id"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "line", "edited"),
    [
        ("mine", "import far", "far.py"),
        ("mine", "def later(): from far import X", "far.py"),
        ("mine", "import importlib; importlib.import_module('far')", "far.py"),
        ("mine", "import importlib; importlib.import_module(name='far')", "far.py"),
        ("mine", "import sys; sys.path.insert(0, 'lab/inner'); import deep", "lab/inner/deep.py"),
        (
            "lab.mine",
            f"import os, sys; sys.path += [{BESIDE}, 'inner')]; import deep",
            "lab/inner/deep.py",
        ),
        ("mine", "from lab import between", "far.py"),
        ("mine", "import lab.inner.deep as deep", "lab/inner/deep.py"),
        ("conf.mine", "import far", "far.py"),
        ("mine", "import beside", "conf/beside.py"),
        ("lab.mine", "from . import between", "far.py"),
        ("lab.inner.mine", "from ..between import *", "lab/between.py"),
        ("lab.mine", "", "lab/__init__.py"),
    ],
)
def test_an_edit_to_what_a_component_imports_is_another_run(module, line, edited):
    for name in (
        "far.py",
        "lab/__init__.py",
        "lab/inner/deep.py",
        "lab/plots.py",
        "conf/beside.py",
    ):
        write_lines(name, ["X = 1"])
    write_lines("lab/between.py", ["import far"])
    first = run_id(words := component(line, module=module))
    write_lines("lab/plots.py", ["X = 22"])
    write_lines(edited, ["# A remark.", Path(edited).read_text()])
    assert run_id(words) == first
    write_lines(edited, [Path(edited).read_text(), "Y = 22"])
    assert run_id(words) != first


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "edited"),
    [
        ("table.txt", "table.txt"),
        ("[other.txt, table.txt]", "table.txt"),
        ("{path: tables}", "tables/inner/a.txt"),
        ("tables/*.txt", "tables/a.txt"),
        ("tables/*", "tables/a"),
        ("tables/part-?.txt", "tables/part-1.txt"),
        ("{table.txt: 0.5}", "table.txt"),
        ("{log_probs: tables}", "tables/a.txt"),
        ("{out_embeddings: tables}", "tables/a.txt"),
        ("far.activation", "far.py"),
        ("table.txt", "lab/table.txt"),
    ],
)
def test_an_edit_to_a_file_that_a_setting_names_is_another_run(table, edited):
    write_lines(edited, ["X = 1"])
    words = [*component(module="lab.mine", table=table), "positions.cache_dir=scratch"]
    first = run_id(words)
    write_lines("scratch/written.txt", ["by the component"])
    os.utime(edited, (0, 0))
    assert run_id(words) == first
    write_lines(edited, ["X = 22"])
    assert run_id(words) != first


def test_a_file_that_changes_while_the_run_waits_is_not_used(inline, monkeypatch):
    def edit_then_start(pool, task):
        write_lines("table.txt", [task.id.startswith("decode")])
        start(pool, task)

    start = InlinePool.start
    monkeypatch.setattr(InlinePool, "start", edit_then_start)
    write_lines("table.txt", [False])
    run = ablatory.train(*component(table="table.txt"))
    assert "the file that mine.Mine.table names was changed" in run["error"]


@pytest.mark.slow
def test_a_sweep_does_not_go_on_over_an_edit_and_a_report_keeps_both_rows(inline):
    write_lines("far.py", ["X = 1"])
    words = component("import far")
    sweep = [*words, "optim.lr=interval(1e-3, 1e-2)"]
    assert ablatory.sweep(*sweep, "sweep.trials=1")["trials"][0]["reason"] is None
    before = ablatory.study(*words, "study.name=before")
    write_lines("far.py", ["X = 22"])
    sys.path[:] = [x for x in sys.path if "code-" not in x]  # which a step in this process added
    with pytest.raises(InputError, match="code have changed"):
        ablatory.sweep(*sweep, "sweep.trials=2")
    after = ablatory.train(*words, "seed=2")
    for named in (before["rows"][0]["runs"][0], "before"):
        assert [x["seeds"] for x in ablatory.report(named, after["id"])["rows"]] == [[1], [2]]


@pytest.mark.slow
def test_a_released_run_is_reused_while_what_its_component_imports_is_unchanged(inline):
    write_lines("far.py", ["X = 1"])
    words = component("import far")
    with pytest.MonkeyPatch.context() as released:  # its ids left the imports out
        released.setattr(OwnInputs, "_find_imports", lambda *_: {})
        earlier = ablatory.train(*words)
    again = ablatory.train(*words)
    assert (again["id"], again["steps"]["ran"]) == (earlier["id"], [])
    write_lines("far.py", ["X = 22"])
    sys.path[:] = [x for x in sys.path if "code-" not in x]  # which a step in this process added
    assert run_id(words) != earlier["id"]


@pytest.mark.slow
def test_a_released_run_is_not_reused_over_an_edit_to_code_that_a_setting_names(inline):
    write_lines("far.py", ["X = 1"])
    words = component(table="far.X")
    with pytest.MonkeyPatch.context() as released:  # neither its ids nor its records had that code
        released.setattr(OwnInputs, "_find_named_code", lambda *_: {})
        earlier = ablatory.train(*words)
    write_lines("far.py", ["X = 22"])
    assert run_id(words) != earlier["id"]


def test_a_teachers_folder_counts_by_the_files_that_matter():
    for name in ("config.json", "model.safetensors", "spiece.model", "README.md"):
        write_lines(f"teacher/{name}", ["{}"])
    words = toy("teacher=huggingface", "teacher.name=teacher")
    first = run_id(words)
    for name in ("README.md", ".gitattributes", "trainer_state.json", "optimizer.pt", "notes.txt"):
        write_lines(f"teacher/{name}", ["2"])
    os.rename("teacher", "renamed")
    words.append("teacher.name=renamed")
    assert run_id(words) == first
    ids = {first}
    for name in ("config.json", "model.safetensors", "spiece.model", "merges.txt"):
        write_lines(f"renamed/{name}", ["{ }"])
        ids.add(run_id(words))
    assert len(ids) == 5


def test_a_teacher_on_the_hub_counts_by_its_commit(monkeypatch):
    commits = {"lab/model": "a" * 40, "alias": "a" * 40}
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download",
        lambda name, file, **_: write_lines(f"snapshots/{commits[name]}/{file}", ["{}"]),
    )
    first, alias = (run_id(toy("teacher=huggingface", f"teacher.name={x}")) for x in commits)
    commits["lab/model"] = "b" * 40
    assert first == alias != run_id(toy("teacher=huggingface", "teacher.name=lab/model"))


@pytest.mark.parametrize(
    ("older", "said"),
    [
        ({"code": {"ablatory": "old"}}, "another version of the code"),
        ({"libraries": {"torch": "2.0"}}, "torch 2.0"),
    ],
)
def test_the_saved_report_has_every_warning_of_the_terminal(finished, capsys, older, said):
    record = json.loads((file := Path(finished["dir"], "train/step.json")).read_text())
    record["context"] |= older
    file.write_text(json.dumps(record))
    words = toy("data.skip_bad_rows=true")
    write_lines("train.tsv", [Path("train.tsv").read_text() + "one\ttoo\tmany"])
    results = ablatory.study(*words)
    early = [x[9:] for x in capsys.readouterr().err.splitlines() if x.startswith("warning: ")]
    reused = f"Reused 1 step (train) made by {said}; --fresh remakes them."
    assert (len(early), {*early, reused} <= set(results["warnings"])) == (1, True)
    assert ablatory.report(results["report"])["warnings"] == results["warnings"]
    assert reused in Path(results["report"], "report.md").read_text()
    assert "train" in ablatory.study(*words, fresh=True, dry_run=True)["steps"]["ran"]


@pytest.mark.slow
def test_a_component_may_write_to_the_file_that_a_setting_names(inline):
    words = component(table="{log_file: mine.log}")
    write_lines("mine.py", [COMPONENT, "        print(1, file=open(table['log_file'], 'a'))"])
    first, second = (ablatory.train(*words) for _ in range(2))
    assert (first["status"], second["id"], second["steps"]["ran"]) == ("done", first["id"], [])


@pytest.mark.parametrize(
    ("words", "stale"),
    [
        ("search=greedy teacher=at", []),
        ("search=ctranslate2", ["decode"]),
        ("teacher=at teacher.engine=ctranslate2", ["distil"]),
    ],
)
def test_another_version_of_an_engine_outdates_only_what_it_made(words, stale):
    pytest.importorskip("ctranslate2")
    steps, then = plan(*toy(*words.split())).named_steps, {"ctranslate2": "0.1"}
    assert [name for name, step in steps.items() if other_libraries(step, then)] == stale
    assert "ctranslate2" in libraries(type(steps["decode"]))
