"""Finding GPUs, with a stand-in for torch in the process that is asked."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch
from builders import command_line, toy, write_lines
from devices import fake_machine

import ablatory
from ablatory import InputError
from ablatory.engine import worker
from ablatory.engine.launch.pool import server_environment
from ablatory.errors import SetupError
from ablatory.machine.gpus import UNUSABLE, find_gpus
from ablatory.training.hardware import choose_device

FOUR = ["0", "1", "2", "3"]
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12020). Please update"
SLICED = [
    "GPU 0: NVIDIA A100 (UUID: GPU-a)",
    "  MIG 3g.20gb     Device  0: (UUID: MIG-b)",
    "  MIG 3g.20gb     Device  1: (UUID: MIG-c)",
    "GPU 1: NVIDIA A100 (UUID: GPU-d)",
]


@pytest.mark.parametrize(
    ("machine", "variables", "ids"),
    [
        ({"cards": FOUR}, {}, FOUR),
        ({"cards": FOUR}, {"CUDA_VISIBLE_DEVICES": "3,1"}, ["3", "1"]),
        ({"cards": FOUR, "listed": SLICED[:1]}, {"CUDA_VISIBLE_DEVICES": ""}, []),
        ({"cards": FOUR[:2], "cuda": None, "hip": "6.4"}, {}, ["0", "1"]),
        ({"cards": FOUR, "hip": "6.4"}, {"HIP_VISIBLE_DEVICES": "2"}, ["2"]),
        ({"cards": ["MIG-b", "MIG-c", "1"], "listed": SLICED}, {}, ["MIG-b", "MIG-c", "1"]),
        (
            {"cards": ["MIG-b", "MIG-c"]},
            {"CUDA_VISIBLE_DEVICES": "MIG-c,MIG-b"},
            ["MIG-c", "MIG-b"],
        ),
        ({}, {}, []),
    ],
    ids=["no nvidia-smi", "some", "hidden", "ROCm", "ROCm's some", "MIG", "MIG's some", "none"],
)
def test_torch_says_which_gpus_there_are(machine, variables, ids, monkeypatch):
    fake_machine(monkeypatch, **machine)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    found = find_gpus()
    assert ([gpu.id for gpu in found.usable], found.problems) == (ids, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("machine", "remedy"),
    [
        ({"cards": ["0"], "errors": {"0": OLD_DRIVER}}, r"CUDA 12\.2.*CUDA 13\.0.*cu126"),
        ({"cards": ["0"], "errors": {"0": "no kernel image is available"}, "major": 7}, "cu126"),
        ({"cards": ["0"], "errors": {"0": "no kernel image is available"}, "major": 12}, "cu128"),
        ({"cuda": None, "listed": SLICED[:1]}, "CPUs alone; install a build of torch for CUDA"),
        ({"cards": ["0"], "errors": {"0": "CUDA error: out of memory"}}, "it is full"),
        ({"cards": ["0"], "errors": {"0": "crash"}}, "torch crashed"),
    ],
    ids=["old driver", "old card", "new card", "a build for CPUs", "a full card", "a crash"],
)
def test_a_gpu_that_runs_no_kernel_is_not_used(machine, remedy, monkeypatch, inline, capsys):
    fake_machine(monkeypatch, **machine)
    with pytest.raises(InputError, match=remedy):
        ablatory.train(*toy("trainer=gpu"))
    monkeypatch.setattr("ablatory.engine.launch.local.cores", lambda: 64)
    results = ablatory.study(*toy("trainer=auto", "trainer.max_steps=1"))
    [problem] = ablatory.doctor()["problems"]
    assert f"{problem}." in results["warnings"]
    assert "computing on the CPU" in capsys.readouterr().err


def test_a_full_card_is_passed_over(monkeypatch):
    fake_machine(monkeypatch, FOUR, {"0": "CUDA out of memory", "2": "CUDA out of memory"}, major=7)
    found = ablatory.doctor()
    assert (found["device"], found["gpus"], found["precision"]) == ("cuda", 2, "16-mixed")
    assert [card["id"] for card in found["cards"]] == ["1", "3"]
    assert found["problems"][0].startswith("GPU 0, 2 cannot be used: it is full")


def test_slices_share_no_run(monkeypatch):
    fake_machine(monkeypatch, ["MIG-b", "MIG-c", "1"], listed=SLICED)
    with pytest.raises(InputError, match="MIG"):
        ablatory.train(*toy("trainer=ddp"))


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["cpu", "auto"])
def test_an_old_driver_stops_no_training(trainer):
    """The real torch, which counts a GPU unless it is hidden, and cannot initialise it."""
    source = f"""
        import os, sys
        if {{"ablatory.engine.launch.fork_server", "ablatory.machine.gpus"}} & set(sys.orig_argv):
            import torch

            def too_old(*_):
                raise RuntimeError({OLD_DRIVER!r})

            torch.cuda.device_count = lambda: int(os.environ.get("CUDA_VISIBLE_DEVICES") != "")
            torch.cuda.is_available = lambda: torch.cuda.device_count() > 0
            torch.cuda._lazy_init = too_old
    """
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(textwrap.dedent(source))
    paths = [str(Path("site").resolve()), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {k: x for k, x in os.environ.items() if k != "CUDA_VISIBLE_DEVICES"}
    environment["PYTHONPATH"] = os.pathsep.join(paths)
    done = command_line("train", *toy(f"trainer={trainer}"), "--json", env=environment)
    assert json.loads(done.stdout)["status"] == "done", done.stderr
    assert ("cu126" in done.stderr) == (trainer == "auto")


@pytest.mark.slow
def test_a_stored_run_opens_on_the_device_that_is_typed(inline, monkeypatch, capsys):
    run = ablatory.train(*toy())["id"]
    usual = ablatory.generate(run, lines=["a cat."])

    def too_old(*_, device):
        raise RuntimeError(OLD_DRIVER)

    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "device_count", lambda: 1)
        patch.setattr(torch, "ones", too_old)
        with pytest.raises(InputError, match=r"too old.*trainer=cpu"):
            ablatory.generate(run, "trainer=gpu", lines=["a cat."])
        assert choose_device("auto").type == "cpu"
        assert "too old" in capsys.readouterr().err
    for word in ("trainer=cpu", "trainer.accelerator=cpu", "trainer=auto"):
        assert ablatory.generate(run, word, lines=["a cat."]) == usual
    assert ablatory.inspect(run, "trainer=cpu", text="a cat.")
    assert ablatory.compare(run, "trainer=cpu")["rows"][0]["speed"]["batch_1_ms"] > 0
    with pytest.raises(InputError, match="fixed in a trained run"):
        ablatory.generate(run, "trainer.max_steps=3", lines=["a cat."])


@pytest.mark.slow
def test_the_server_forks_before_anything_has_asked_cuda():
    """CUDA reads the visible GPUs once, so each worker must be the first to ask."""
    source = """
        import torch
        torch.cuda.is_available = torch.cuda.device_count = lambda: exit("CUDA was asked")
        from ablatory.engine.worker import preload
        from ablatory.recipes.seq2seq.steps.job import WITH_TORCH
        preload(WITH_TORCH)
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(source)], check=True)


def test_threads_spin_briefly_unless_the_user_has_a_policy(monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    assert int(server_environment()["GOMP_SPINCOUNT"]) <= 10_000
    monkeypatch.setenv("OMP_WAIT_POLICY", "active")
    assert "GOMP_SPINCOUNT" not in server_environment()


def test_a_driver_that_fails_is_named(monkeypatch):
    fake_machine(monkeypatch, listed=["Failed to initialize NVML: Driver/library version mismatch"])
    [problem] = ablatory.doctor()["problems"]
    assert "version mismatch" in problem


@pytest.mark.parametrize("word", ["trainer=cpu", "trainer=gpu"])
def test_a_torch_that_cannot_be_imported_is_a_problem_on_any_device(word, monkeypatch):
    fake_machine(monkeypatch)
    Path("machine/torch.py").write_text("raise ImportError('libcudnn.so.9')")
    [problem] = ablatory.doctor(word)["problems"]
    assert problem.startswith("torch cannot be imported")


@pytest.mark.skipif(torch.cuda.device_count() > 0, reason="it needs a torch without a GPU")
def test_a_job_says_when_it_leaves_its_gpu_idle(monkeypatch, capsys):
    monkeypatch.setenv("SLURM_STEP_GPUS", "0")
    assert choose_device("auto").type == "cpu"
    assert "the GPU cannot be used" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(("full", "failed"), [({"0"}, 0), ({"0", "1"}, 3)])
def test_a_card_that_fills_up_is_retired(full, failed, monkeypatch, inline):
    fake_machine(monkeypatch, ["0", "1"])
    shown = []

    def perform(task):
        shown[:] = task.visible_gpus
        return worker.perform(task)

    def choose(*_):
        if full & set(shown):
            raise SetupError(f"{UNUSABLE}: it is full")
        return torch.device("cpu")

    monkeypatch.setattr("builders.perform", perform)
    monkeypatch.setattr("ablatory.training.hardware.choose_device", choose)
    [row] = ablatory.study(*toy("trainer=auto", "trainer.max_steps=1", "seed=1,2,3"))["rows"]
    assert len(row["failed"]) == failed


def test_a_card_that_was_full_is_tried_again(monkeypatch):
    fake_machine(monkeypatch, cards=["0"], errors={"0": "CUDA error: out of memory"})
    assert not find_gpus().usable
    torch = Path("machine/torch.py")
    torch.write_text(torch.read_text().replace("CUDA error: out of memory", ""))
    assert [gpu.id for gpu in find_gpus().usable] == ["0"]


def test_a_function_that_ran_on_a_gpu_and_on_a_cpu_is_warned_of(monkeypatch, inline):
    fake_machine(monkeypatch, cards=["0"], listed=SLICED[:1])
    write_lines("placed.py", ["def main(config): return {'test': {'loss': config.seed}}"])
    ablatory.train("seed=1", "launcher.accelerator=cpu", "logger=none", function="placed.main")
    results = ablatory.study("seed=1,2", "logger=none", function="placed.main")
    assert any("different hardware" in x and "NVIDIA A100" in x for x in results["warnings"])
