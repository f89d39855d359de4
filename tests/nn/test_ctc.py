from itertools import product

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from ablatory.nn import ctc

BLANK = 2
TARGET = torch.tensor([[4, 4, 5], [5, 0, 0], [3, 5, 3]])
LENGTHS, SLOTS = torch.tensor([3, 1, 3]), torch.tensor([5, 2, 3])


def problem(seed):
    torch.manual_seed(seed)
    return torch.randn(3, 5, 8, requires_grad=True), torch.randn(6, 8, requires_grad=True)


def test_repeats_merge_before_blanks_go():
    assert ctc.collapse([4, 4, 2, 4, 2, 2, 5], BLANK) == [4, 4, 5]
    assert ctc.slots_needed(TARGET, LENGTHS).tolist() == [4, 1, 3]


@pytest.mark.parametrize("seed", range(3))
def test_values_and_gradients_equal_torchs_over_the_whole_vocabulary(seed):
    states, weight = problem(seed)
    log_probs = (states @ weight.T).log_softmax(-1).transpose(0, 1)
    plain = F.ctc_loss(log_probs, TARGET, SLOTS, LENGTHS, blank=BLANK, reduction="sum")
    fused = ctc.output_ctc_loss(states, weight, TARGET, SLOTS, LENGTHS, BLANK)
    found = [[loss, *torch.autograd.grad(loss, [states, weight])] for loss in (fused, plain)]
    assert_close(*found, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_best_path_is_the_best_of_all_labellings(seed):
    states, weight = (each.detach() for each in problem(seed))
    paths = ctc.best_path(ctc.own_logits(states, weight, TARGET, BLANK), TARGET, SLOTS, LENGTHS)
    for row, logits in enumerate((states @ weight.T).tolist()):
        target, slots = TARGET[row, : LENGTHS[row]].tolist(), int(SLOTS[row])
        valid = [x for x in product(range(2, 6), repeat=slots) if ctc.collapse(x, BLANK) == target]
        best = max(valid, key=lambda x, logits=logits: sum(logits[i][y] for i, y in enumerate(x)))
        found = [
            target[state // 2] if state % 2 else BLANK for state in paths[row, :slots].tolist()
        ]
        assert tuple(found) == best
