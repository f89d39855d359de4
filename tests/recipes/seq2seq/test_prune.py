import io
import shlex
import shutil
from pathlib import Path

import pytest
from builders import InlinePool, contents, plan, toy, write_lines

import ablatory
from ablatory import InputError
from ablatory.cli.main import main
from ablatory.engine.claims import Claim
from ablatory.engine.store import Store
from ablatory.errors import RunError
from ablatory.training.checkpoints import Checkpoints

UNUSED = "prepare-0123456789abcdef"


class Keyboard(io.StringIO):
    def isatty(self):
        return True


def unused_step():
    return Path(write_lines(f"runs/steps/{UNUSED}/step.json", ["{}"]))


def test_pruning_keeps_finished_runs_whole(finished):
    failed = ablatory.train(*toy("optim.lr=1000", "tokenizer=char"))
    write_lines("runs/work/notes/mine.txt", ["not the store's"])
    listed = ablatory.runs("prune", dry_run=True)["removed"]
    assert [run["status"] for run in ablatory.runs()["runs"]] == ["done", "failed"]
    assert ablatory.runs("prune")["removed"] == listed
    assert failed["id"] in listed
    assert sorted(at.name for at in Path("runs/steps").iterdir()) == sorted(
        step.id for step in plan(*toy()).steps
    )
    assert ablatory.runs()["runs"] == [finished]
    assert Path("runs/work/notes/mine.txt").exists()


@pytest.mark.parametrize(
    ("flags", "stdin", "status", "stays"),
    [
        ([], Keyboard("y\n"), 0, False),
        ([], Keyboard("\n"), 0, True),
        ([], io.StringIO("y\n"), 2, True),
        (["--yes"], io.StringIO(), 0, False),
        (["--yes", "--dry-run"], io.StringIO(), 0, True),
    ],
)
def test_it_shows_what_would_go_and_asks(flags, stdin, status, stays, monkeypatch, capsys):
    Store().create()
    file = unused_step()
    monkeypatch.setattr("sys.stdin", stdin)
    assert (main(["runs", "prune", *flags]), file.exists()) == (status, stays)
    assert "".join(capsys.readouterr()).count(f"{UNUSED}  no kept run uses it") == 1


def test_what_is_claimed_or_appears_while_it_asks_is_spared():
    Store().create()
    file, claim = unused_step(), Claim(Store(), "other")
    newcomer = Path("runs/steps/train-0123456789abcdef")

    def meanwhile(_):
        claim.add([UNUSED])
        newcomer.mkdir()
        return True

    with claim.held():
        assert ablatory.runs("prune", confirm=meanwhile)["removed"] == []
    assert file.exists()
    assert len(ablatory.runs("prune")["removed"]) == 2


def test_pruning_before_every_step_costs_a_running_study_nothing(finished, monkeypatch):
    unused_step()
    start, prunings = InlinePool.start, []

    def prune_then_start(pool, task):
        prunings.append(ablatory.runs("prune", weights=True))
        start(pool, task)

    monkeypatch.setattr(InlinePool, "start", prune_then_start)
    results = ablatory.study(*toy("search=beam", "seed=1,2", "launcher.workers=1"))
    assert sorted(results["steps"]["ran"]) == ["decode", "decode", "score", "score", "train"]
    assert [path for each in prunings for path in each["removed"]] == [f"steps/{UNUSED}"]
    assert sorted(prunings[0]["in_use"]) == sorted(results["rows"][0]["runs"])


def test_without_weights_the_scores_stay_and_what_needs_them_trains_again(finished):
    outputs = ablatory.generate(finished["id"], lines=["the cat"])
    size = Path(finished["dir"], "train/weights.pt").stat().st_size
    assert ablatory.runs("prune", weights=True)["bytes"] == size
    assert not list(Path("runs").rglob("*.pt"))
    assert ablatory.runs("show", finished["id"]) == finished | {"has_weights": False}
    assert ablatory.train(*toy())["steps"]["ran"] == []
    assert ablatory.train(*toy("metrics=[ter]"))["steps"]["ran"] == ["score"]
    for words in (["search=beam"], ["study.speed=true"]):
        assert "train" in ablatory.study(*toy(*words), dry_run=True)["steps"]["ran"]

    with pytest.raises(InputError, match=r"have been removed; `ablatory train .* --weights`") as no:
        ablatory.generate(finished["id"], lines=["the cat"])
    assert main(shlex.split(str(no.value).split("`")[1])[1:]) == 0
    assert ablatory.generate(finished["id"], lines=["the cat"]) == outputs


def test_weights_and_checkpoints_that_a_kept_run_needs_are_spared(finished):
    child = ablatory.train(*toy(f"trainer.init_from={finished['id']}"))
    weights = Path(child["dir"], "train/weights.pt").resolve()
    doomed = ablatory.runs("prune", weights=True, dry_run=True)["removed"]
    assert [Store().home / path for path in doomed] == [weights]

    score = Path(child["dir"], "score").resolve()
    shutil.rmtree(score)
    write_lines(f"runs/work/{score.name}/checkpoints/state-1.pt", [])
    assert ablatory.runs("prune", weights=True)["removed"] == []


@pytest.mark.slow
@pytest.mark.parametrize("status", [None, "killed", "cancelled", "blocked"])
def test_only_unfinished_removes_what_could_be_resumed(inline, monkeypatch, status):
    def save_then_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    save, words = Checkpoints.save_state, toy("trainer.validate_every=2")
    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, SystemExit)):  # noqa: PT012
        patch.setattr(Checkpoints, "save_state", save_then_stop)
        ablatory.train(*words)
    [work] = Path("runs/work").glob("train-*")
    if status:
        Store().work(work.name).record_failure("stopped", status)
    saved = contents(work)
    assert ablatory.runs("prune", weights=True)["removed"] == []
    assert contents(work) == saved
    assert any(name.endswith(".pt") for name in saved)
    assert main(["runs", "prune", "--unfinished", "--yes"]) == 0
    assert (work.exists(), ablatory.runs()["runs"]) == (False, [])


def test_a_run_that_lost_its_manifest_stops_the_pruning(finished):
    Path(finished["dir"], "run.json").unlink()
    with pytest.raises(InputError, match=r"run\.json is missing"):
        ablatory.runs("prune")


def test_an_edited_result_reaches_no_report(finished):
    file = Path(finished["dir"], "score", "result.json")
    file.write_text(file.read_text().replace('"seen_in_training": ', '"seen_in_training": 9'))
    with pytest.raises(InputError, match=r"result\.json.*makes it again"):
        ablatory.report(finished["id"])


def test_a_failed_seed_stays_known_beside_the_others(finished, monkeypatch):
    def diverge(*_):
        raise RunError("diverged")

    monkeypatch.setattr("ablatory.training.callback.ValidateAndCheckpoint._check", diverge)
    failed = ablatory.train(*toy("seed=2"))["id"]
    ablatory.runs("prune")
    assert ablatory.report("all")["rows"][0]["failed"] == [failed]
    assert failed in ablatory.runs("prune", unfinished=True)["removed"]
