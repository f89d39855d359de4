import copy
import math

import pytest
import torch
from builders import config_of, small_model
from torch.testing import assert_close

import ablatory
from ablatory.training.ema import MovingAverage
from ablatory.training.optimizers import Muon, build_optimizer, hidden_matrices, orthogonalised
from ablatory.training.schedules import schedule_of


def moved(parameters, optimizer, steps=3):
    draws = torch.Generator().manual_seed(0)
    for _ in range(steps):
        for each in parameters:
            each.grad = torch.randn(each.shape, generator=draws)
        optimizer.step()
    return parameters


def muon(parameters, hidden, precision):
    group = {"params": parameters, "lr": 0.01, "weight_decay": 0.1, "hidden": hidden}
    return Muon([group], precision, 0.9, 5, 2.0, [0.9, 0.98], 1e-8)


@pytest.fixture
def twins():
    torch.manual_seed(0)
    first = [torch.nn.Parameter(torch.randn(x)) for x in ((8, 24), (24, 8), (8, 24), (16, 16))]
    return first, copy.deepcopy(first)


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon")
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_muon_moves_matrices_as_torchs_does(twins, precision):
    ours, theirs = twins
    start = copy.deepcopy(ours)
    moved(ours, muon(ours, True, precision))
    moved(theirs, torch.optim.Muon(theirs, 0.01, 0.1, 0.9, adjust_lr_fn="match_rms_adamw"))
    for a, b, before in zip(ours, theirs, start, strict=True):
        assert (a - b).norm() < 0.06 * (b - before).norm()  # torch's rounds to bf16


def test_muon_leaves_the_rest_to_adam_with_the_same_decay_in_a_step(twins):
    ours, theirs = twins
    moved(ours, muon(ours, False, "32-true"))
    assert_close(
        ours, moved(theirs, torch.optim.AdamW(theirs, 0.02, (0.9, 0.98), weight_decay=0.05))
    )


def test_orthogonalising_evens_out_singular_values_and_keeps_zero():
    matrices = torch.stack([torch.randn(24, 8) * torch.logspace(-1, 0, 8), torch.zeros(24, 8)])
    even, zero = orthogonalised(matrices, 5, torch.float32)
    assert torch.linalg.svdvals(even).tolist() == pytest.approx([0.95] * 8, abs=0.3)
    assert not zero.any()


def test_tables_and_output_layers_are_no_hidden_matrices():
    model = small_model("decoder=nat_length", "positions=learned", "model.tied_embeddings=none")
    hidden = hidden_matrices(model)
    others = {x for x, p in model.named_parameters() if p.dim() > 1 and p not in hidden}
    assert others == {
        *("encoder.words.weight", "encoder.positions.table", "decoder.words.weight"),
        *("decoder.words.inputs", "decoder.stack.positions.table"),
        "decoder.predictor.classify.weight",
    }


def test_a_size_or_a_preset_does_not_give_sgd_adams_rate():
    assert config_of("model=small", "optim=sgd").optim.lr == config_of("optim=sgd").optim.lr == 0.3
    assert config_of("preset=fast", "optim=adafactor").optim.lr == 0.05
    assert config_of("model=small", "optim=muon").optim.lr == config_of("model=small").optim.lr
    assert config_of("model=small", "optim=sgd", "optim.lr=1.5e-3").optim.lr == 1.5e-3


def test_a_decay_that_the_optimiser_would_ignore_is_refused():
    optim = config_of("optim=sgd", "optim.weight_decay=0.1", "optim._target_=torch.optim.Rprop",
                      "~optim.momentum", "~optim.nesterov").optim  # fmt: skip
    with pytest.raises(ablatory.InputError, match="Rprop has no weight decay"):
        build_optimizer(optim, small_model(), "32-true")


def rates(*overrides):
    return list(map(schedule_of(config_of("optim.lr=1", *overrides).optim, 100), range(100)))


@pytest.mark.parametrize("schedule", ["linear", "cosine", "inverse_sqrt", "constant", "wsd"])
def test_every_schedule_warms_up_alike(schedule):
    found = rates(f"optim.schedule={schedule}", "optim.warmup=4")
    assert found == rates(f"optim.schedule={schedule}", "optim.warmup=0.04")
    assert found[:4] == [0.25, 0.5, 0.75, 1]
    assert found[3:] == sorted(found[3:], reverse=True)
    last = {"linear": 1 / 97, "cosine": 0, "inverse_sqrt": 0.2, "constant": 1, "wsd": 0.024}
    assert found[-1] == pytest.approx(last[schedule], abs=1e-3)


def test_wsd_holds_the_rate_and_then_falls_by_a_square_root():
    found = rates("optim.schedule=wsd", "optim.warmup=4", "optim.cooldown=0.24")
    assert set(found[3:76]) == {1}
    assert found[76:] == pytest.approx([1 - math.sqrt(n / 25) for n in range(1, 25)])
    assert rates("optim.schedule=wsd", "optim.warmup=4", "optim.cooldown=1")[4] > 0.85


def test_a_scheduler_of_torch_begins_after_the_warm_up():
    own = "optim.schedule={_target_:torch.optim.lr_scheduler.StepLR,step_size:49,gamma:0.5}"
    assert rates(own, "optim.warmup=2") == [0.5, 1, *[1] * 49, *[0.5] * 49]


def test_the_moving_average_weighs_later_updates_more_and_forgets_the_start():
    layer = torch.nn.Linear(1, 1, bias=False)
    average = MovingAverage(layer, 0.5)
    for update, value in enumerate([1.0, 2.0, 3.0], 1):
        layer.weight.data.fill_(value)
        average.update_average(update)
    with average.in_place():
        assert layer.weight.item() == pytest.approx((1 + 2 * 2 + 4 * 3) / 7)
    assert layer.weight.item() == 3
