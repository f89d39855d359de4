"""Which held-out sentences the model has met in training."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MARKS_FILE = "train.source.marks.npy"


def _marks(sentences: Iterable[str]) -> NDArray[np.uint64]:
    hashed = (
        hashlib.blake2b(sentence.encode(), digest_size=8) for sentence in sentences if sentence
    )
    return np.fromiter((int.from_bytes(each.digest()) for each in hashed), np.uint64)


def remember_sources(folder: Path, sources: Iterable[str]) -> None:
    np.save(folder / MARKS_FILE, np.unique(_marks(sources)))


def count_seen(folder: Path, sources: Iterable[str]) -> int:
    return int(np.isin(_marks(sources), np.load(folder / MARKS_FILE)).sum())
