"""One run on two processes, over gloo."""

import os
import signal
from pathlib import Path

import pytest
from builders import curve_of, toy, weights_of, write_pairs
from conftest import make_inline
from devices import TRAININGS, hungry
from processes import OFTEN_SEEN, result_of, running, updates, wait_until
from torch.testing import assert_close
from warm import children, is_alive

import ablatory
from ablatory.machine.cpu import cores
from ablatory.text import demo

pytestmark = [pytest.mark.slow, pytest.mark.skipif(cores() < 2, reason="needs two cores")]

EXACT = ["trainer.precision=32-true", "optim.eps=1e-3"]  # Adam's own would magnify rounding
TWO = ["trainer=ddp", "trainer.accelerator=cpu"]


def outputs_of(run):
    return Path(run["hypotheses"]).read_text()


def test_two_ranks_train_distil_and_decode_as_one_does(monkeypatch):
    many = demo.generate(700)["train"]
    write_pairs("train.tsv", many)
    write_pairs("valid.tsv", many[:301])  # several batches, and an odd number of sentences
    write_pairs("test.tsv", many[:7])
    student = ["decoder=nat_fertility", "teacher=at", "trainer.accumulate_grad_batches=2"]
    words = toy(*EXACT, *student, "trainer.max_steps=30", "trainer.validate_every=15")
    shared = result_of("train", *words, *TWO)
    assert (shared["error"], shared["context"]["devices"]) == (None, 2)

    monkeypatch.setenv("ABLATORY_HOME", "alone")
    make_inline(monkeypatch)
    alone = ablatory.train(*words)
    assert shared["id"] == alone["id"]
    assert_close(weights_of(shared), weights_of(alone), atol=1e-4, rtol=0)
    assert shared["train"]["target_tokens"] == alone["train"]["target_tokens"]
    for ours, theirs in zip(curve_of(shared), curve_of(alone), strict=True):
        for key in ("train/loss", "valid/loss"):
            assert ours.get(key) == pytest.approx(theirs.get(key), abs=1e-3)
    for file in ("distil/train.target.txt", "decode/valid.txt", "decode/test.txt"):
        assert Path(shared["dir"], file).read_text() == Path(alone["dir"], file).read_text()
    assert outputs_of(shared).count("\n") == 7


@pytest.mark.parametrize(
    "more", ["optim.eps=1e-3 optim.rdrop=2 model.dropout=1e-12", *TRAININGS]
)  # that dropout is too rare to drop anything
def test_two_ranks_share_the_gradients_of_each_way_to_train(more, monkeypatch):
    # A key's bias has no gradient but rounding, which an adaptive optimiser would magnify.
    words = toy("trainer.precision=32-true", "model.bias=false", *more.split())
    shared = result_of("train", *words, *TWO)
    monkeypatch.setenv("ABLATORY_HOME", "alone")
    make_inline(monkeypatch)
    assert shared["context"]["devices"] == 2
    assert_close(weights_of(shared), weights_of(ablatory.train(*words)), atol=1e-4, rtol=0)


def test_each_row_on_two_ranks_trains_once_with_its_own_settings():
    results = result_of("train", "-m", *toy(*TWO, "model.ffn=8,16", "trainer.max_steps=2"))
    assert results["steps"]["ran"].count("train") == len(list(Path("runs/steps").glob("tr*"))) == 2
    first, second = ablatory.runs()["runs"]
    assert first["context"]["devices"] == second["context"]["devices"] == 2
    assert first["train"]["parameters"] < second["train"]["parameters"]


def test_a_killed_rank_or_a_cancelled_run_leaves_nothing_behind_and_resumes():
    words = toy(*TWO, *OFTEN_SEEN, "trainer.max_steps=200")
    reached = 0
    for stop, reason in (("kill", "was killed"), ("cancel", "cancelled")):
        with running("train", *words) as process:
            wait_until(lambda before=reached: max(updates(), default=0) > before)
            [server] = children(process.pid)
            ranks = children(server)
            [run] = ablatory.runs()["runs"]
            if stop == "kill":
                os.kill(max(ranks), signal.SIGKILL)
            else:
                assert len(ablatory.runs("cancel", run["id"])["cancelled"]) == 1
            _, errors = process.communicate(timeout=60)
        assert (process.returncode, len(ranks), reason in errors) == (1, 2, True), errors
        assert not any(map(is_alive, [server, *ranks]))
        [reached] = updates()
    assert ablatory.runs("show", run["id"])["status"] == "cancelled"
    assert result_of("train", *words)["train"]["updates"] == 200


def test_a_rank_that_runs_out_of_memory_has_all_go_on_with_smaller_batches(monkeypatch):
    late = "self.training and torch.distributed.get_rank() == 1"
    words = toy(*EXACT, "trainer.validate_every=2")
    shared = result_of("train", *words, *TWO, *hungry(5, late))
    monkeypatch.setenv("ABLATORY_HOME", "alone")
    make_inline(monkeypatch)
    assert (shared["context"]["devices"], shared["context"]["splits"] > 1) == (2, True)
    assert_close(weights_of(shared), weights_of(ablatory.train(*words)), atol=1e-4, rtol=0)
