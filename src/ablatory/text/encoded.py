"""Token ids on disk, written as a stream and read through a memory map."""

from collections.abc import Iterable
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ablatory.errors import RunError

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


def packed(rows: Iterable[list[int]]) -> bytes:
    return np.fromiter(chain.from_iterable(rows), ID).tobytes()


def write_fertilities(folder: Path, split: str, shards: Iterable[bytes]) -> None:
    with (folder / f"{split}.fertilities").open("wb") as file:
        file.writelines(shards)


class Sentences:
    """One side of a split, or anything else with a number for each of its tokens."""

    def __init__(self, numbers: Path, lengths: Path) -> None:
        self._numbers = np.asarray(np.memmap(numbers, ID, mode="r"))
        self.lengths = np.fromfile(lengths, ID).astype(np.int64)
        self._ends = np.cumsum(self.lengths)
        if self._ends[-1] != len(self._numbers):
            raise RunError(f"{numbers} is damaged: it does not have the size that {lengths} gives")

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, rows: Iterable[int]) -> list[NDArray[np.int32]]:
        return [
            self._numbers[self._ends[row] - self.lengths[row] : self._ends[row]] for row in rows
        ]


class EncodedSplit:
    def __init__(self, folder: Path, split: str, aligned: Path | None = None) -> None:
        self.source, self.target = (
            Sentences(folder / f"{split}.{side}.tokens", folder / f"{split}.{side}.lengths")
            for side in SIDES
        )
        self._columns = [self.source, self.target]
        if aligned:
            lengths = folder / f"{split}.source.lengths"
            self._columns.append(Sentences(aligned / f"{split}.fertilities", lengths))

    def take(self, rows: Iterable[int]) -> list[list[NDArray[np.int32]]]:
        """Those pairs' sources and targets, and their fertilities if the split is aligned."""
        return [column.take(rows) for column in self._columns]
