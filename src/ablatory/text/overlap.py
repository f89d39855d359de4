"""Which held-out sentences stand in the training data."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ablatory.errors import InputError
from ablatory.files import digest
from ablatory.text.key_index import distinct
from ablatory.text.parallel import Pair, Split
from ablatory.text.tags import split_tag

MARKS_FILE = "train.source.marks.npy"
HELD_OUT_SOURCE = "held_out_source"


def source_key(source: str) -> str:
    """Return what two sources share if they differ only in case, spacing and tags."""
    return "".join(split_tag(source)[1].casefold().split())


def mark(sentence: str) -> int:
    """Eight bytes that stand for it, so that millions fit in memory."""
    return int.from_bytes(hashlib.blake2b(sentence.encode(), digest_size=8).digest())


def without_sources_of(held_out: Sequence[Split], train: Split, any_side: bool = False) -> Split:
    """Return the training split without the pairs whose sources stand in the others.

    With `any_side`, neither side may be a held-out source or reference, as it could be in another
    language pair or direction.
    """
    taken = _keys_of(held_out, any_side)
    left_out: Counter[str] = Counter()

    def keeps(source: str) -> bool:
        return source_key(source) not in taken

    def rows() -> Iterator[Sequence[str]]:
        kept = dropped = 0
        for row in train.read():
            if all(map(keeps, row[: 1 + any_side])):
                kept += 1
                yield row
            else:
                dropped += 1
        if dropped and not kept:
            raise InputError(
                f"every source of {train.name} stands in a validation or test set too, so nothing "
                "is left to train on; give other sets, or set data.keep_overlap=true"
            )
        left_out[HELD_OUT_SOURCE] = dropped + train.left_out.get(HELD_OUT_SOURCE, 0)

    selection = (*train.selection, f"without {digest(sorted(taken))}")
    return replace(train, read=rows, selection=selection, left_out=left_out, sieve=(train, keeps))


def apart_from(tests: Sequence[Split], valid: Split) -> Split:
    """Return the validation split without the sources of the test sets, if it has any others."""

    def rows() -> Iterator[Sequence[str]]:
        taken = _keys_of(tests)
        return iter([x for x in valid.read() if source_key(x[0]) not in taken] or valid.read())

    return replace(valid, read=rows)


def _keys_of(splits: Sequence[Split], any_side: bool = False) -> set[str]:
    """Return the keys of the splits' sources, and with `any_side` of their references too."""
    sides = slice(None if any_side else 1)
    found = (x for split in splits for row in split.read() for x in row[sides] if x)
    return set(map(source_key, found)) - {""}


def count_shared(held_out: Split, train: Split) -> int:
    """Count the held-out sources that stand in a training split."""
    keys = Counter(source_key(source) for source, _ in held_out if source)
    return sum(keys.pop(source_key(source), 0) for source, _ in train)


def remembering_sources(folder: Path, pairs: Iterable[Pair]) -> Iterator[Pair]:
    """The same pairs. Once the last is taken, their sources' marks are in the folder."""
    marks = array("Q")
    for pair in pairs:
        if pair[0]:
            marks.append(mark(source_key(pair[0])))
        yield pair
    np.save(folder / MARKS_FILE, distinct(np.frombuffer(marks, np.uint64)))


def count_seen(folders: Iterable[Path], sources: Sequence[str]) -> int:
    """Count the sources that any of the folders has a mark of."""
    # The first release marked each source as it was spelt.
    marks = np.stack([_marks(map(spelling, sources)) for spelling in (source_key, str)])
    seen = np.zeros(marks.shape[1], bool)
    for folder in folders:
        seen |= np.isin(marks, np.load(folder / MARKS_FILE)).any(0)
    return int(seen.sum())


def _marks(sentences: Iterable[str]) -> NDArray[np.uint64]:
    return np.fromiter(map(mark, sentences), np.uint64)
