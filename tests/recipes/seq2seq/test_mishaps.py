"""Finished work stays usable, damage is named and made again, and nothing stale is reused."""

import errno
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from builders import ABLATORY, toy, write_pairs

import ablatory
from ablatory import InputError
from ablatory.cli.main import main
from ablatory.engine import store
from ablatory.training import checkpoints

LINES = ["the cat sees the dog."]


def truncate(file):
    Path(file).write_bytes(Path(file).read_bytes()[:-9])


def flip(file):
    """As a bad disk would, which changes neither the size nor the time."""
    before, data = Path(file).stat(), bytearray(Path(file).read_bytes())
    data[len(data) // 2] ^= 1
    Path(file).write_bytes(data)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "spoil", "remade"),
    [
        ("score/result.json", truncate, ["score"]),
        ("score/result.npz", flip, ["score"]),
        ("score/step.json", truncate, ["score"]),
        ("decode/test.txt", Path.unlink, ["decode", "score"]),
        ("train/weights.pt", truncate, ["train", "decode", "score"]),
        ("prepare/train.source.tokens", flip, ["prepare", "score"]),
    ],
)
def test_a_damaged_file_is_named_and_made_again(name, spoil, remade, finished, capsys):
    spoil(Path(finished["dir"], name))
    shown = ablatory.runs("show", finished["id"])
    assert (shown["status"], Path(name).name in shown["error"]) == ("damaged", True)
    assert main(["runs"]) == main(["runs", "show", finished["id"]]) == 0
    capsys.readouterr()

    again = ablatory.train(*toy())
    assert Path(name).name in capsys.readouterr().err
    assert (again["steps"]["ran"], again["test"]) == (remade, finished["test"])
    assert ablatory.runs("show", finished["id"])["status"] == "done"


def test_a_large_file_is_read_in_full_before_it_is_used(finished, monkeypatch):
    monkeypatch.setattr(store, "ALWAYS_READ", 100)
    flip(Path(finished["dir"], "train/weights.pt"))
    assert ablatory.train(*toy(), dry_run=True)["steps"]["ran"] == []
    assert "train" in ablatory.train(*toy("search=beam"), dry_run=True)["steps"]["ran"]
    assert "train" in ablatory.train(*toy(), dry_run=True, weights=True)["steps"]["ran"]
    with pytest.raises(InputError, match=r"weights\.pt is damaged.*--weights` trains them again"):
        ablatory.generate(finished["id"], lines=LINES)


def test_torn_bookkeeping_hides_no_other_run_and_is_written_again(finished, capsys):
    other = ablatory.train(*toy("metrics=[ter]"))
    for name in ("store.json", f"{finished['id']}/run.json"):
        Path("runs", name).write_text("")
    assert [run["id"] for run in ablatory.runs()["runs"]] == [other["id"]]
    assert "run.json is damaged" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"run\.json is damaged"):
        ablatory.runs("prune")  # its steps would pass for unused
    assert ablatory.train(*toy())["steps"]["ran"] == []
    assert len(ablatory.runs()["runs"]) == 2
    assert json.loads(Path("runs/store.json").read_text()) == {"format": 1}


@pytest.mark.slow
def test_a_full_disk_is_named_and_costs_no_checkpoint_or_trial(inline, monkeypatch):
    save, saved = checkpoints.torch.save, []

    def save_while_there_is_room(value, file):
        saved.append(file)
        if len(saved) <= 2:
            return save(value, file)
        with open("/dev/full", "wb", buffering=0) as full:
            return save(value, full)

    words = toy("trainer.validate_every=3", "optim.lr=choice(0.001)", "sweep.trials=1")
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints.torch, "save", save_while_there_is_room)
        assert "no room to write" in ablatory.sweep(*words)["stopped"]
    assert ablatory.runs("prune", weights=True)["removed"] == []
    left = sorted(file.name for file in Path("runs/work").glob("*/checkpoints/*"))
    assert left == ["state-000000003.pt", "weights-000000003.pt"]
    assert [trial["state"] for trial in ablatory.sweep(*words)["trials"]] == ["complete"]


def test_a_disk_with_no_room_at_all_gives_what_it_holds_or_else_one_line(
    finished, monkeypatch, capsys
):
    write = Path.write_text

    def write_outside_the_store(path, *arguments, **options):
        if Path("runs").resolve() in path.parents:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", write_outside_the_store)
        assert main(["study", *toy()]) == 0
        capsys.readouterr()
        assert main(["train", *toy("search=beam")]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("ablatory: no room to write")
    assert ablatory.train(*toy("search=beam"))["steps"]["ran"] == ["decode", "score"]


@pytest.mark.slow
def test_a_read_only_store_gives_what_it_holds(finished):
    script = f"""
import ablatory
words = {toy("logger=wandb")}
assert ablatory.runs()["runs"][0]["status"] == "done"
assert ablatory.study(*words)["steps"]["ran"] == []
for refused in (lambda: ablatory.train(*words, "seed=2"), lambda: ablatory.runs("prune")):
    try:
        refused()
    except ablatory.InputError as error:
        print(error)
"""
    without_privilege = ["setpriv", "--bounding-set=-dac_override"] * (os.getuid() == 0)
    subprocess.run(["chmod", "-R", "a-w", "runs"], check=True)
    done = subprocess.run(
        [*without_privilege, ABLATORY[0], "-c", script], capture_output=True, text=True
    )
    subprocess.run(["chmod", "-R", "u+w", "runs"], check=True)
    assert (done.returncode, done.stdout.count("is read-only")) == (0, 2), done.stderr


def test_an_edited_corpus_reuses_only_what_it_leaves_alone(finished):
    def edit(name):
        Path(name).write_text(Path(name).read_text().replace("the ", "The ", 1))
        return ablatory.train(*toy(), dry_run=True)["steps"]["reused"]

    assert edit("test.tsv") == ["prepare", "train"]
    with pytest.raises(InputError, match="no longer the test set"):
        ablatory.compare(finished["id"])
    assert edit("train.tsv") == []
    assert ablatory.runs("show", finished["id"]) == finished


@pytest.mark.parametrize("side", [0, 1])
def test_a_report_measures_nothing_on_an_edited_test_set(finished, side):
    first, *others = (line.split("\t") for line in Path("test.tsv").read_text().splitlines())
    first[side] += " again"
    write_pairs("test.tsv", [first, *others])
    with pytest.raises(InputError, match="not the one that was scored"):
        ablatory.report(finished["id"], "report.metric=ter")


@pytest.mark.slow
def test_a_moved_store_keeps_its_runs_teachers_and_logs(finished, monkeypatch):
    taught = toy("decoder=nat_length", "teacher=run", f"teacher.id={finished['id']}")
    student, failed = ablatory.train(*taught), ablatory.train(*toy("optim.lr=1000"))
    expected = ablatory.generate(student["id"], "search=npd", lines=LINES)
    Path("runs").rename("moved 实验")
    monkeypatch.setenv("ABLATORY_HOME", "moved 实验")
    assert ablatory.train(*taught)["steps"]["ran"] == []
    assert ablatory.generate(student["id"], "search=npd", lines=LINES) == expected
    log = ablatory.runs("show", failed["id"])["log"]
    assert log == failed["log"].replace("/runs/", "/moved 实验/") != failed["log"]
    assert Path(ablatory.runs("show", student["id"])["dir"], "decode/test.txt").is_file()


def test_a_run_can_be_sent_without_its_store(finished):
    expected = ablatory.generate(finished["id"], lines=LINES)
    shutil.copytree(finished["dir"], "inbox/from anna")
    shutil.copytree(finished["dir"], "inbox/links", symlinks=True)
    shutil.rmtree("runs")
    assert ablatory.runs("show", "inbox/from anna")["test"] == finished["test"]
    assert ablatory.generate("inbox/from anna", lines=LINES) == expected
    with pytest.raises(InputError, match="cp -rL"):
        ablatory.runs("show", "inbox/links")

    shutil.copytree("inbox/from anna", finished["dir"])
    assert [run["status"] for run in ablatory.runs()["runs"]] == ["done"]
    assert ablatory.runs("prune", weights=True)["removed"] == []
