"""Which held-out sentences the model has met in training."""

import hashlib
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ablatory.corpora.key_index import distinct
from ablatory.corpora.parallel import Pair

MARKS_FILE = "train.source.marks.npy"


def mark(sentence: str) -> int:
    """Eight bytes that stand for it, so that millions fit in memory."""
    return int.from_bytes(hashlib.blake2b(sentence.encode(), digest_size=8).digest())


def _marks(sentences: Iterable[str]) -> NDArray[np.uint64]:
    return np.fromiter((mark(sentence) for sentence in sentences if sentence), np.uint64)


def remembering_sources(folder: Path, pairs: Iterable[Pair]) -> Iterator[Pair]:
    """The same pairs. Once the last is taken, their sources' marks are in the folder."""
    marks = array("Q")
    for pair in pairs:
        if pair[0]:
            marks.append(mark(pair[0]))
        yield pair
    np.save(folder / MARKS_FILE, distinct(np.frombuffer(marks, np.uint64)))


def count_seen(folder: Path, sources: Iterable[str]) -> int:
    return int(np.isin(_marks(sources), np.load(folder / MARKS_FILE)).sum())
