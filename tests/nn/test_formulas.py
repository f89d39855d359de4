"""Each position encoding, score and layer against its published formula, or another library."""

from itertools import product

import pytest
import torch
import torch.nn.functional as F
from builders import shape_of
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.testing import assert_close

from ablatory.nn import T5, Additive, Alibi, Complex, Cosine, General, Relative, ScaledDot
from ablatory.nn.attention import Attention
from ablatory.nn.convolution import GatedConvolution
from ablatory.nn.recurrence import Reading

SHAPE = shape_of(12, 2, 2)


@pytest.mark.slow
@pytest.mark.parametrize("causal", [False, True])
def test_t5s_buckets_are_those_of_transformers(causal):
    from transformers.models.t5.modeling_t5 import T5Attention

    offsets = torch.arange(-300, 300)
    ours = T5(SHAPE.model_copy(update={"causal": causal}), 32, 128).bucket(offsets)
    assert torch.equal(ours, T5Attention._relative_position_bucket(offsets, not causal))


@pytest.mark.parametrize(
    ("heads", "powers"), [(4, [2, 4, 6, 8]), (6, [2, 4, 6, 8, 1, 3]), (1, [8])]
)
def test_alibis_slopes(heads, powers):
    bias = Alibi(SHAPE.model_copy(update={"heads": heads})).bias(
        None, torch.tensor([3]), torch.arange(6)
    )
    assert bias[:, 0].tolist() == [[-abs(3 - j) / 2**power for j in range(6)] for power in powers]


def test_shaws_attention_term_by_term():
    attention, states = (
        Attention(SHAPE, ScaledDot(SHAPE), Relative(SHAPE, 2)),
        torch.randn(1, 5, 12),
    )
    attention.output, tables, steps = nn.Identity(), attention.positions, torch.arange(5)
    seen, queries = attention.read(states, steps), attention.query(states).view(5, 2, 6)
    found = attention(states, steps, seen, None).view(5, 2, 6)
    for i, head in product(range(5), range(2)):
        rows = [max(-2, min(2, j - i)) + 2 for j in range(5)]
        scores = (seen.keys[0, head] + tables.keys[head, rows]) @ queries[i, head] / 6**0.5
        assert_close(
            found[i, head], scores.softmax(0) @ (seen.values[0, head] + tables.values[head, rows])
        )


def test_a_word_keeps_its_amplitude_and_turns_at_its_own_frequency():
    positions, amplitude, phase = Complex(SHAPE, 100), torch.rand(6), torch.rand(6)
    positions.detuning.data[7] = torch.tensor(2.0).log()
    word = torch.view_as_real(torch.polar(amplitude, phase)).flatten()
    found = positions.embed(word.repeat(2, 1, 1), torch.tensor([[5], [7]]), torch.tensor([2]))
    for row, factor in zip(found, (1, 2), strict=True):
        frequency = factor * 100 ** (-torch.arange(6) / 6)
        assert_close(
            torch.view_as_complex(row.view(6, 2)), torch.polar(amplitude, 3 * frequency + phase)
        )


@pytest.mark.parametrize(
    ("score", "formula"),
    [
        (Cosine(SHAPE, 7.0), lambda s, q, k: s.gain * F.cosine_similarity(q, k, 0)),
        (General(SHAPE), lambda s, q, k: q @ s.form[1] @ k),
        (Additive(SHAPE), lambda s, q, k: s.vector[1, :, 0] @ (q + k).tanh()),
    ],
)
def test_a_score(score, formula):
    for parameter in score.parameters():
        parameter.data += torch.randn_like(parameter)
    queries, keys = torch.randn(3, 2, 4, 6), torch.randn(3, 2, 5, 6)
    assert_close(score(queries, keys)[2, 1, 3, 4], formula(score, queries[2, 1, 3], keys[2, 1, 4]))


@pytest.mark.parametrize(("cell", "kind"), [("lstm", nn.LSTM), ("gru", nn.GRU)])
def test_reading_both_ways_equals_torchs_packed_rnn(cell, kind):
    ours, theirs = Reading(cell, 12, True), kind(12, 6, batch_first=True, bidirectional=True)
    backward = {f"{name}_reverse": x for name, x in ours.backward.cell.state_dict().items()}
    theirs.load_state_dict(ours.onward.cell.state_dict() | backward)
    states, lengths = torch.randn(3, 5, 12), torch.tensor([5, 3, 1])
    packed, final = theirs(pack_padded_sequence(states, lengths, batch_first=True))
    found, real = ours(states, lengths), torch.arange(5) < lengths[:, None]
    assert_close(found[real], pad_packed_sequence(packed, batch_first=True)[0][real])
    assert_close(
        ours.final(found, lengths), torch.cat([*(final[0] if cell == "lstm" else final)], 1)
    )


def test_the_gated_convolution_equals_torchs():
    ours, states = GatedConvolution(12, 3), torch.randn(2, 7, 12)
    weight = ours.project.weight.view(24, 3, 12).mT
    assert_close(ours(states), F.glu(F.conv1d(states.mT, weight, ours.project.bias), 1).mT)
