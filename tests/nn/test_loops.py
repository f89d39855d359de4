"""Each compiled loop against torch in float64, at sizes on both sides of a span of lanes."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from ablatory.nn.loops.attention import attend
from ablatory.nn.loops.norm import Normalise
from ablatory.nn.loops.softmax import odds_in_place
from ablatory.nn.ranking import best_of, log_partition

SIZES = st.integers(1, 40)
TOLERANCES = {torch.float32: 2e-5, torch.bfloat16: 1e-2}
DTYPES = pytest.mark.parametrize("dtype", TOLERANCES)


def assert_agree(loop, plain, inputs, dtype):
    def outcome(function, tensors):
        tensors = [each.detach().requires_grad_() for each in tensors]
        output = function(*tensors)
        torch.manual_seed(0)
        upstream = torch.randn(output.shape).to(dtype).to(output.dtype)
        return [output, *torch.autograd.grad(output, tensors, upstream)]

    found, exact = outcome(loop, inputs), outcome(plain, [each.double() for each in inputs])
    assert found[0].dtype == dtype
    tolerance = TOLERANCES[dtype]
    assert_close(found, exact, rtol=tolerance, atol=tolerance, check_dtype=False)


@DTYPES
@given(SIZES, SIZES, SIZES, SIZES, st.lists(st.booleans(), min_size=4, max_size=4))
def test_attention_under_a_mask_of_any_broadcast(dtype, length, keys, width, value_width, full):
    torch.manual_seed(length)
    shapes = (length, width), (keys, width), (keys, value_width)
    inputs = [torch.randn(2, rows, 3, each).to(dtype).transpose(1, 2) for rows, each in shapes]
    mask = torch.randn(
        [size if x else 1 for size, x in zip((2, 3, length, keys), full, strict=True)]
    )
    mask[..., 1::3] = -torch.inf
    assert_agree(
        lambda *each: attend(*each, 0.3),
        lambda *each: F.scaled_dot_product_attention(*each, scale=0.3),
        [*inputs, mask],
        dtype,
    )


@DTYPES
@pytest.mark.parametrize("mask_shape", [(), (35,), (37, 35)])
def test_attention_under_a_mask_that_learns_nothing(dtype, mask_shape):
    mask = torch.randn(mask_shape)
    assert_agree(
        lambda *each: attend(*each, mask, 0.3),
        lambda *each: F.scaled_dot_product_attention(
            *each, mask.double().expand(37, 35), scale=0.3
        ),
        [torch.randn(2, 3, rows, 20).to(dtype) for rows in (37, 35, 35)],
        dtype,
    )


@pytest.mark.parametrize(("width", "values"), [(4, 7), (4, 3), (6, 5)])
def test_attention_refuses_what_would_overrun(width, values):
    with pytest.raises(ValueError, match="do not fit"):
        attend(
            torch.ones(1, 1, 2, width),
            torch.ones(1, 1, 5, 4),
            torch.ones(1, 1, values, 4),
            None,
            1.0,
        )


def test_attention_takes_no_mask_shared_keys_and_channels_that_lie_apart():
    assert_agree(
        lambda *each: attend(*each, None, 0.5),
        lambda *each: F.scaled_dot_product_attention(*each, scale=0.5),
        [torch.randn(rows, 2, 20, 5).mT for rows in (2, 1, 1)],
        torch.float32,
    )


@DTYPES
@given(SIZES, st.integers(3, 70))
def test_normalisation(dtype, rows, width):
    torch.manual_seed(rows)
    assert_agree(
        lambda *each: Normalise.apply(*each, 1e-5, dtype),
        lambda states, gain, bias: F.layer_norm(states, [width], gain, bias),
        [3 * torch.randn(rows, 2, width).transpose(0, 1) + 2, *torch.randn(2, width)],
        dtype,
    )


@DTYPES
@given(SIZES, st.sampled_from([1.0, 30.0, 1e4]))
def test_odds(dtype, width, spread):
    torch.manual_seed(width)
    logits = (spread * torch.randn(3, width)).to(dtype)
    exact = (logits.double() - logits.amax(1, keepdim=True)).exp()
    peaks, sums = odds_in_place(odds := logits.clone())
    assert torch.equal(peaks, logits.amax(1, keepdim=True).float())
    assert_close(odds.double(), exact, rtol=TOLERANCES[dtype], atol=1e-37)
    assert_close(sums.double(), exact.sum(1, keepdim=True), rtol=1e-5, atol=0)


@DTYPES
def test_a_diverged_model_stays_not_a_number(dtype):
    logits = torch.zeros(2, 20, dtype=dtype)
    logits[0, 17], logits[1, 3] = torch.nan, torch.inf
    assert odds_in_place(logits)[1].isnan().all()
    assert logits.isnan().any(1).all()


@DTYPES
@given(st.integers(6, 400), st.integers(1, 5))
def test_ranking(dtype, width, count):
    torch.manual_seed(width)
    logits = (5 * torch.randn(3, width)).to(dtype)
    logits[:, 0] = -torch.inf
    best, indices = best_of(logits, count)
    assert torch.equal(best, logits.float().topk(count).values)
    assert torch.equal(indices, logits.argsort(descending=True, stable=True)[:, :count])
    assert_close(log_partition(logits), logits.float().logsumexp(1))


def test_a_second_order_gradient_is_refused():
    states = torch.randn(1, 1, 2, 4, requires_grad=True)
    with pytest.raises(NotImplementedError, match="no gradient of their gradient"):
        torch.autograd.grad(attend(*[states] * 3, None, 1.0).sum(), states, create_graph=True)
