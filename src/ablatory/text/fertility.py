"""How many target tokens each source token stands for. They always sum to the target's length."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ablatory.errors import InputError
from ablatory.text.lines import read_lines
from ablatory.text.parallel import Pair, Split

Links = list[tuple[int, int]]
"""Positions of a source word and a target word, from 0."""


def fertilities(picks: Sequence[int] | NDArray[np.int64], source_words: int) -> list[int]:
    """`picks` has a source position for each target token. The end token stands for itself."""
    positions = np.asarray(picks, dtype=np.int64)
    counts = np.bincount(
        np.where(positions < 0, source_words, positions), minlength=source_words + 1
    )
    counts[-1] += 1
    return list(counts.tolist())


def pick_pieces(
    links: Links, source_words: Sequence[int], target_words: Sequence[int]
) -> list[int]:
    """Turn links between words into a source piece for each target piece.

    `source_words` and `target_words` give each piece's word. A target word follows its first link,
    and one without any follows its nearest neighbour. Its pieces spread over its source word's.
    """
    first = dict(sorted(((target, source) for source, target in links), reverse=True))
    picks: list[int] = []
    for word in sorted(set(target_words)):
        nearest = min(first, key=lambda linked: (abs(linked - word), linked), default=None)
        pieces = [at for at, own in enumerate(source_words) if own == first.get(nearest or 0)]
        if not pieces:  # the pair has no link at all
            pieces = [len(picks) * len(source_words) // len(target_words)]
        count = target_words.count(word)
        picks += [pieces[index * len(pieces) // count] for index in range(count)]
    return picks


def read_links(file: Path, split: Split) -> Iterator[tuple[Pair, Links]]:
    """Each pair with its line of `i-j` links, whose positions count words between spaces."""
    split, keeps = split.sieve or (split, None)  # the file has lines for left-out pairs too
    for number, (pair, line) in enumerate(zip_longest(split, read_lines(file)), 1):
        where = f"{file}, line {number}"
        if pair is None or line is None:
            found = "is one too many" if pair is None else "is missing"
            raise InputError(f"{where} {found}: {split.name} has {split.content.pairs} pairs")
        lengths, links = [len(side.split()) for side in pair], []
        for link in line.split():
            if not (parts := re.fullmatch(r"([0-9]+)-([0-9]+)", link)):
                raise InputError(f"{where}: '{link}' is not a link; write SOURCE-TARGET, as in 0-2")
            source, target = int(parts[1]), int(parts[2])
            if source >= lengths[0] or target >= lengths[1]:
                raise InputError(
                    f"{where}: {link} is out of range for {lengths[0]} source and {lengths[1]} "
                    "target words; positions count from 0, the source's first"
                )
            links.append((source, target))
        if keeps is None or keeps(pair[0]):
            yield pair, links


def digest_links(file: Path, split: Split) -> str:
    """Reads everything, and so finds any fault in the file."""
    content = hashlib.sha256()
    for _, links in read_links(file, split):
        content.update(repr(sorted(links)).encode())
    return content.hexdigest()[:16]
