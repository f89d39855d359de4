import math

import pytest
import torch
from builders import shape_of
from torch import nn
from torch.testing import assert_close

from ablatory.nn import Positions, Rotary, ScaledDot, Sinusoidal, kernels
from ablatory.nn.attention import Attention, padding_mask

STEPS = torch.arange(5)
PADDING = torch.tensor([[False] * 5, [False] * 3 + [True] * 2])


def shape(kv_heads=4):
    return shape_of(16, 4, kv_heads)


def attend(attention, states):
    return attention(states, STEPS, attention.read(states, STEPS), padding_mask(PADDING))


@pytest.mark.parametrize("kv_heads", [4, 2, 1])
def test_equals_torchs_multihead_attention(kv_heads):
    ours = Attention(shape(kv_heads), ScaledDot(shape()), Positions(shape()))
    theirs = nn.MultiheadAttention(16, 4, batch_first=True)

    def for_all_heads(layer):
        return layer.weight.view(kv_heads, 4, 16).repeat_interleave(4 // kv_heads, 0).flatten(0, 1)

    weights = [ours.query.weight, for_all_heads(ours.key), for_all_heads(ours.value)]
    theirs.in_proj_weight.data = torch.cat(weights)
    theirs.out_proj.weight.data = ours.output.weight.data
    states = torch.randn(2, 5, 16, requires_grad=True)
    outputs = attend(ours, states), theirs(states, states, states, key_padding_mask=PADDING)[0]
    assert_close(*outputs)
    assert_close(*(torch.autograd.grad(each.square().sum(), states) for each in outputs))


class Biased(Positions):
    def bias(self, queries, query_steps, key_steps):
        return -1.0 * (query_steps[:, None] - key_steps).abs()


class Mixing(Positions):
    def mix(self, output, weights, query_steps, key_steps):
        return output + weights[..., :1]


@pytest.mark.parametrize("kind", [Biased, Mixing])
def test_hooks_act_alike_on_the_plain_and_the_fused_path(kind, monkeypatch):
    attention = Attention(shape(), ScaledDot(shape()), Positions(shape()))
    states = torch.randn(2, 5, 16)
    without = attend(attention, states)
    attention.positions = kind(shape())
    plain = attend(attention, states)
    monkeypatch.setattr(kernels, "CPU", kernels.GPU)
    assert_close(attend(attention, states), plain)
    assert not torch.allclose(plain, without, atol=1e-3)


def test_sinusoids_follow_the_formula():
    table = Sinusoidal(shape(), 10_000).embed(torch.zeros(1, 5, 16), None, STEPS)[0]
    angle = 3 / 10_000 ** (4 / 16)
    assert table[3, 4:6].tolist() == pytest.approx([math.sin(angle), math.cos(angle)])


def test_rotary_scores_depend_on_distance_alone():
    rotary, queries, keys = (
        Rotary(shape(), 10_000),
        torch.randn(1, 4, 5, 4),
        torch.randn(1, 4, 5, 4),
    )

    def scores(steps):
        return rotary.rotate(queries, steps) @ rotary.rotate(keys, steps).mT

    assert_close(scores(STEPS), scores(STEPS + 17), atol=1e-4, rtol=0)
    assert not torch.allclose(scores(STEPS), scores(2 * STEPS), atol=1e-2)
