import pytest
import torch
from torch.testing import assert_close

from ablatory.nn.ranking import best_of, likeliest, log_partition


@pytest.mark.parametrize("scale", [5, 500])
@pytest.mark.parametrize(("width", "count"), [(9, 3), (4096, 1), (4099, 8)])
def test_ranking_by_blocks_equals_torchs(width, count, scale):
    torch.manual_seed(width)
    logits = scale * torch.randn(40, width)
    logits[:, 0], logits[0, -1] = -torch.inf, 6 * scale
    assert_close(best_of(logits, count), tuple(logits.topk(count)))
    assert torch.equal(likeliest(logits[None]), logits.argmax(-1)[None])
    assert_close(log_partition(logits), logits.logsumexp(1))
