"""One run on the device."""

import math
from pathlib import Path

import pytest
from builders import curve_of, toy, weights_of
from devices import DEVICE, IS_GPU, ON_IT, PRECISIONS, hungry, needs_the_device
from processes import OFTEN_SEEN, result_of, running, wait_until
from torch.testing import assert_close

import ablatory
from ablatory.training.hardware import name_of

pytestmark = needs_the_device


@pytest.mark.parametrize("precision", PRECISIONS)
def test_it_learns_in_each_precision(precision, inline):
    run = ablatory.train(*toy(*ON_IT, f"trainer.precision={precision}", "trainer.max_steps=30"))
    assert run["error"] is None
    assert (run["context"]["precision"], run["context"]["hardware"]) == (precision, name_of(DEVICE))
    first, *_, last = curve_of(run)
    assert math.isfinite(run["valid"]["loss"])
    assert last["train/loss"] < 0.9 * first["train/loss"]


@pytest.mark.parametrize("precision", ["auto", *["16-mixed"] * IS_GPU])
def test_a_killed_run_resumes(precision, monkeypatch):
    words = toy(*ON_IT, *OFTEN_SEEN, f"trainer.precision={precision}", "trainer.max_steps=120")
    with running("train", *words) as process:
        wait_until(lambda: any(Path("runs/work").glob("train-*/checkpoints/state-*.pt")))
        process.kill()
    wait_until(lambda: ablatory.runs()["runs"][0]["status"] != "running")
    resumed = result_of("train", *words)
    assert "train" in resumed["steps"]["ran"]
    monkeypatch.setenv("ABLATORY_HOME", "unbroken")
    unbroken = result_of("train", *words)
    assert resumed["train"]["target_tokens"] == unbroken["train"]["target_tokens"]
    rounding = 0.02 if IS_GPU else 0  # a GPU adds in no fixed order
    assert resumed["valid"]["loss"] == pytest.approx(unbroken["valid"]["loss"], rounding, 0)


def test_batches_that_do_not_fit_are_split(inline):
    words = toy(*ON_IT, "trainer.precision=32-true", "optim.eps=1e-3", "search=beam")
    split, whole = ablatory.train(*words, *hungry(8)), ablatory.train(*words)
    assert (split["error"], split["context"]["splits"] > 1) == (None, True)
    assert_close(weights_of(split), weights_of(whole), atol=1e-3, rtol=0)
