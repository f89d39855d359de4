"""A point as one token, so that batches, searches and the store need to know nothing of points."""

from collections.abc import Sequence

import numpy as np

from ablatory.text.points.lines import parse_points
from ablatory.text.symbols import EOS, RESERVED

GRID = 2**15
"""Steps along each side of the unit square. Both coordinates then fit one 32-bit id."""


class PointTokens:
    """A source token holds a point's coordinates, and a target token a point's number."""

    MARK = b"points "

    def __init__(self, model: bytes) -> None:
        self.model = model

    @classmethod
    def up_to(cls, points: int) -> "PointTokens":
        return cls(cls.MARK + str(points).encode())

    def __len__(self) -> int:
        return RESERVED + int(self.model.removeprefix(self.MARK))

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        return [[*_ids(line), EOS] for line in lines]

    def encode_targets(self, lines: Sequence[str], sources: Sequence[str]) -> list[list[int]]:
        return [[*(RESERVED - 1 + int(word) for word in line.split()), EOS] for line in lines]

    def decode(self, tokens: Sequence[int], source: str = "") -> str:
        return " ".join(str(max(0, token - RESERVED + 1)) for token in tokens)


def _ids(line: str) -> list[int]:
    points = parse_points(line)
    if ((points < 0) | (points > 1)).any():  # moving and scaling a set changes no answer
        points -= points.min(0)
        points /= points.max() or 1
    cells = np.minimum(points * GRID, GRID - 1).astype(int)
    return list((RESERVED + cells[:, 0] * GRID + cells[:, 1]).tolist())
