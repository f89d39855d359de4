import pytest
import torch

from ablatory.training.hardware import choose_precision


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
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(features, True))
    assert choose_precision("auto", torch.device("cpu")) == precision
