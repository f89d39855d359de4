"""Several steps and processes on the device."""

import json
from pathlib import Path

import pytest
from builders import toy, weights_of
from devices import GPUS, IS_GPU, ON_IT, needs_the_device
from processes import OFTEN_SEEN, result_of, running, updates, wait_until
from torch.testing import assert_close

import ablatory
from ablatory.machine.cpu import cores
from ablatory.machine.gpus import find_gpus

pytestmark = needs_the_device


def test_a_teacher_and_its_student():
    student = ["decoder=nat_length", "teacher=at", "teacher.beam_size=2", "search=npd"]
    run = result_of("train", *toy(*ON_IT, *student, "trainer.max_steps=30"))
    assert (run["steps"]["ran"].count("train"), "distil" in run["steps"]["ran"]) == (2, True)
    sources = [line.split("\t")[0] for line in Path("test.tsv").read_text().splitlines()]
    on_a_cpu = ablatory.generate(run["id"], "trainer=cpu", lines=sources)
    stored = Path(run["hypotheses"]).read_text().splitlines()
    assert sum(x == y for x, y in zip(on_a_cpu, stored, strict=True)) >= 0.8 * len(stored)
    [row] = ablatory.compare(run["id"], *ON_IT)["rows"]
    assert row["speed"]["hardware"].startswith(run["context"]["hardware"])


def test_a_sweep_prunes():
    search = ["sweep.sampler=grid", "sweep.pruner=median", "sweep.startup=1"]
    long = ["trainer.max_steps=200", *OFTEN_SEEN, "launcher.workers=1", "sweep.objective=loss"]
    good, bad = result_of("sweep", *toy(*ON_IT, "optim.lr=0.01,1e-6", *search, *long))["trials"]
    assert (good["state"], bad["state"]) == ("complete", "pruned")


def test_three_runs_share_one_device(monkeypatch):
    if IS_GPU:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", find_gpus().usable[0].id)
    words = toy(*ON_IT, *OFTEN_SEEN, "seed=1,2,3", "launcher.workers=3", "trainer.max_steps=100")
    with running("study", *words, "--json") as process:
        wait_until(lambda: len(updates()) > 1 or process.returncode is not None)
        assert process.returncode is None, process.communicate(1)[1]
        output, errors = process.communicate(timeout=180)
    assert process.returncode == 0, errors
    assert json.loads(output)["rows"][0]["seeds"] == [1, 2, 3]


@pytest.mark.skipif((GPUS if IS_GPU else cores()) < 2, reason="needs two devices")
def test_two_ranks_end_with_the_weights_of_one(monkeypatch):
    words = toy(*ON_IT, "trainer.precision=32-true", "optim.eps=1e-3", "trainer.max_steps=30")
    shared = result_of("train", *words, "trainer.devices=2")
    monkeypatch.setenv("ABLATORY_HOME", "alone")
    assert shared["context"]["devices"] == 2
    assert_close(weights_of(shared), weights_of(result_of("train", *words)), atol=1e-3, rtol=0)
