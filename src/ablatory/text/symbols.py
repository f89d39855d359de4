"""The token ids that every vocabulary reserves."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

PAD, UNK, BOS, EOS = 0, 1, 2, 3
SPELLINGS = "<pad>", "<unk>", "<s>", "</s>"
RESERVED = len(SPELLINGS)
BLANK = BOS  # no output has a start token, so CTC borrows its place

Tokens = Sequence[int] | NDArray[Any]
"""One sentence's ids, the end token included."""
