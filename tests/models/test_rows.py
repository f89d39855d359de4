from dataclasses import dataclass

import torch
from torch.testing import assert_close

from ablatory.models import Memory, Rows


@dataclass
class Held(Rows):
    value: object


def test_tensors_follow_their_rows_in_any_container():
    def nested(x):
        return {"cell": (x, [x + 1]), "memory": Memory(x, x, x), "length": 3}

    values, rows = torch.tensor([10, 20, 30]), torch.tensor([2, 2, 0])
    selected = Held(nested(values)).select(rows).value
    assert_close(selected, nested(values[rows]))
    assert (type(selected["cell"]), type(selected["memory"])) == (tuple, Memory)
