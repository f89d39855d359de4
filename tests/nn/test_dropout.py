import pytest
import torch
from torch.testing import assert_close

from ablatory.nn.layers import Dropout


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.3, 0.9])
def test_each_channel_and_each_call_drops_at_the_rate_and_on_its_own(rate):
    torch.manual_seed(0)
    kept = torch.cat([Dropout(rate)(torch.ones(250_000, 16)) for _ in range(2)], 1).sign()
    assert_close(1 - kept.mean(0), torch.full((32,), rate), atol=0.004, rtol=0)
    with_next_row = torch.cat([kept[:-1], kept[1:]], 1)
    assert (torch.corrcoef(with_next_row.T) - torch.eye(64)).abs().max() < 0.01


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("with_residual", [False, True])
def test_values_and_gradients_equal_masking_by_hand(with_residual, dtype):
    states = torch.randn(3, 5, 7, dtype=dtype, requires_grad=True)
    residual = torch.randn(3, 5, 7, requires_grad=True)
    torch.manual_seed(1)
    ours = Dropout(0.5)(states, residual if with_residual else None)
    torch.manual_seed(1)
    kept = Dropout(0.5)(torch.ones(3, 5, 7)).sign().to(dtype)
    theirs = states * kept / 0.5 + (residual if with_residual else 0)
    inputs = [states, residual][: 1 + with_residual]
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(each.square().sum(), inputs) for each in (ours, theirs)))


def test_nothing_is_dropped_in_evaluation():
    states = torch.randn(4, 4)
    assert torch.equal(Dropout(0.5).eval()(states, states), 2 * states)
