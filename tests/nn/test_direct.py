"""When a stack may run directly. That it computes the same is part of every model's contract."""

import pytest
import torch
from builders import small_model
from torch import nn

from ablatory.nn import ScaledDot
from ablatory.nn.direct import can_run_directly, forcing_direct, has_direct_stack
from ablatory.nn.layers import EncoderLayer
from ablatory.nn.watching import watching


def runs_directly(model, length=5):
    with torch.inference_mode():
        return can_run_directly(model.encoder.layers, torch.zeros(1, length, 16))


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        *((x, True) for x in ("decoder=at", "decoder=nat_fertility", "decoder=nat_ctc")),
        *(
            (x, False)
            for x in ("positions=rope", "attention=cosine", "decoder=lstm", "encoder=cnn")
        ),
    ],
)
def test_which_models_do(overrides, expected):
    assert all(map(has_direct_stack, small_model(overrides).children())) == expected


def test_not_while_training_watched_forbidden_or_on_long_sentences():
    model = small_model()
    assert runs_directly(model)
    assert not runs_directly(model, length=200)
    with forcing_direct(True):
        assert runs_directly(model, length=200)
    assert not can_run_directly(model.encoder.layers, torch.zeros(1, 5, 16))
    for context in watching(model), forcing_direct(False), torch.autocast("cpu"):
        with context:
            assert not runs_directly(model)
    assert not runs_directly(model.train())


@pytest.mark.parametrize(
    "change",
    [
        lambda layer: layer.attention.output.register_forward_hook(lambda *_: None),
        lambda layer: setattr(layer, "__class__", type("Own", (EncoderLayer,), {})),
        lambda layer: setattr(layer.attention.score, "__class__", type("Own", (ScaledDot,), {})),
        lambda layer: layer.feed_forward.append(nn.ReLU().eval()),
        lambda layer: layer.attention.score.register_forward_pre_hook(lambda *_: None),
        lambda layer: setattr(layer.attention.score, "dot_scale", torch.tensor(1.0)),
        lambda layer: setattr(layer.around_attention, "after", layer.feed_forward),
        lambda layer: setattr(layer, "feed_forward", nn.Identity().eval()),
        lambda layer: setattr(layer, "forward", lambda *_: None),
    ],
)
def test_a_users_change_is_never_passed_over(change):
    model = small_model()
    change(model.encoder.layers[0])
    assert not runs_directly(model)
