import pytest
import torch
from torch.testing import assert_close

from ablatory.nn.dropout import Dropout, keep_mask


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.3, 0.9])
def test_each_part_of_a_random_word_drops_at_the_rate(rate):
    torch.manual_seed(0)
    mask = keep_mask(torch.empty(250_000, 4), rate)
    assert_close(1 - mask.mean(0), torch.full((4,), rate), atol=0.003, rtol=0)
    assert (torch.corrcoef(mask.T) - torch.eye(4)).abs().max() < 0.01


@pytest.mark.parametrize("with_residual", [False, True])
def test_values_and_gradients_equal_masking_by_hand(with_residual):
    states, residual = (torch.randn(3, 5, 7, requires_grad=True) for _ in range(2))
    torch.manual_seed(1)
    ours = Dropout(0.3)(states, residual if with_residual else None)
    torch.manual_seed(1)
    theirs = states * keep_mask(states, 0.3) / 0.7 + (residual if with_residual else 0)
    inputs = [states, residual][: 1 + with_residual]
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(each.square().sum(), inputs) for each in (ours, theirs)))


def test_nothing_is_dropped_in_evaluation():
    states = torch.randn(4, 4)
    assert torch.equal(Dropout(0.5).eval()(states, states), 2 * states)
