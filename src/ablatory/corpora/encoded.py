"""Token ids on disk, written as a stream and read through a memory map."""

from collections.abc import Iterable
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SIDES = ("source", "target")
ID = np.dtype("<i4")

EncodedPair = tuple[list[int], list[int]]


def write_encoded(folder: Path, split: str, chunks: Iterable[list[EncodedPair]]) -> None:
    with ExitStack() as stack:
        files = {
            (side, kind): stack.enter_context((folder / f"{split}.{side}.{kind}").open("wb"))
            for side in SIDES
            for kind in ("tokens", "lengths")
        }
        for chunk in chunks:
            for column, side in enumerate(SIDES):
                sentences = [pair[column] for pair in chunk]
                np.fromiter(chain.from_iterable(sentences), ID).tofile(files[side, "tokens"])
                np.fromiter(map(len, sentences), ID).tofile(files[side, "lengths"])


class Sentences:
    """One side of a split."""

    def __init__(self, stem: Path) -> None:
        self._tokens = np.asarray(np.memmap(f"{stem}.tokens", ID, mode="r"))
        self.lengths = np.fromfile(f"{stem}.lengths", ID).astype(np.int64)
        self._ends = np.cumsum(self.lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, rows: Iterable[int]) -> list[NDArray[np.int32]]:
        return [self._tokens[self._ends[row] - self.lengths[row] : self._ends[row]] for row in rows]


class EncodedSplit:
    def __init__(self, folder: Path, split: str) -> None:
        self.source = Sentences(folder / f"{split}.source")
        self.target = Sentences(folder / f"{split}.target")
