import os
from pathlib import Path

import pytest
import torch
from builders import config_of, small_model, toy, write_lines

import ablatory
from ablatory.machine import cpu
from ablatory.models.objectives import own_loss
from ablatory.training import hardware
from ablatory.training.hardware import choose_precision
from ablatory.training.learner import Learner


@pytest.mark.parametrize(
    ("features", "precision"),
    [
        pytest.param(["sse4a", "avx512_bf16"], "bf16-mixed", id="AMD with bf16"),
        pytest.param(["sse4a"], "32-true", id="AMD without"),
        pytest.param(["avx512_bf16", "amx_bf16"], "bf16-mixed", id="Intel with AMX"),
        pytest.param(["avx512_bf16"], "32-true", id="Intel with AMX hidden, as in some VMs"),
        pytest.param(["neon"], "32-true", id="Arm"),
    ],
)
def test_a_cpu_trains_in_bf16_only_where_that_is_faster(monkeypatch, features, precision):
    described = write_lines("cpuinfo", ["processor\t: 0", f"flags\t\t: fpu {' '.join(features)}"])
    monkeypatch.setattr(cpu, "CPU_INFO", Path(described))
    assert choose_precision("auto", torch.device("cpu")) == precision


def test_a_worker_keeps_few_kernels_unless_the_user_says_otherwise(monkeypatch):
    monkeypatch.setattr(hardware, "tune_process", lambda threads: None)
    monkeypatch.setattr(os, "environ", variables := {"LRU_CACHE_CAPACITY": "1024"})
    hardware.tune_worker(threads=1)
    monkeypatch.undo()
    assert variables == {"LRU_CACHE_CAPACITY": "1024", "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64"}


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
def test_adam_never_takes_one_tensor_at_a_time(precision):
    settings = Learner(small_model(), own_loss, config_of(), 1, precision).optimizer.defaults
    assert (settings["foreach"], settings["fused"]) == (
        precision == "16-mixed",
        precision != "16-mixed",
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cause", "starts", "state"),
    [
        ("ncclInvalidUsage: ...\nLast error:\nDuplicate GPU detected", 1, "running"),
        ("ncclSystemError: ...\nLast error:\nsocketStartConnect: No route to host", 1, "running"),
        ("ncclRemoteError: ...\nLast error:\nConnection closed by remote peer", 3, "fail"),
    ],
)
def test_only_a_lost_rank_is_started_again(cause, starts, state, inline, monkeypatch):
    def meet(*_):
        tries.append(1)
        raise torch.distributed.DistBackendError(f"NCCL error in: NCCLUtils.cpp:94\n{cause}")

    tries = []
    monkeypatch.setattr("ablatory.process_group.ProcessGroup.meet", meet)
    results = ablatory.sweep(*toy("optim.lr=choice(0.1)", "sweep.trials=1"))
    assert (len(tries), results["trials"][0]["state"]) == (starts, state)
    if starts == 1:
        assert cause.splitlines()[-1] in results["stopped"]
        assert "NCCL_DEBUG" in results["stopped"]
