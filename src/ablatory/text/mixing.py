"""Training data as a factor: a fraction of a split, and several splits as one."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np

from ablatory.text.overlap import mark, source_key
from ablatory.text.parallel import Split
from ablatory.text.tags import tagged

Item = TypeVar("Item")


class Part(NamedTuple):
    split: Split
    weight: float = 1.0
    tag: str | None = None


def subset(split: Split, fraction: float, side: int = 0) -> Split:
    """Return that share of the pairs. A smaller share lies within every larger one.

    A digest of that side of it gives a pair's turn, so the order of the file has no say.
    """
    if fraction == 1:
        return split

    def turn(row: Sequence[str]) -> int:
        return mark(f"subset {source_key(row[side])}")  # unrelated to the turn for being held out

    def find_last_turn() -> int:
        turns = np.sort(np.fromiter(map(turn, split.read()), np.uint64))
        return int(turns[max(0, round(fraction * len(turns)) - 1)]) if len(turns) else 0

    last_turn = cache(lambda: split.once(f"the last turn of {fraction} by {side}", find_last_turn))
    return split.part(
        f"at data.fraction={fraction}" + " of its targets" * side,
        lambda: (x for x in split.read() if turn(x) <= last_turn()),
    )


def repeated(items: Iterable[Item], times: float) -> Iterator[Item]:
    """Yield each item `times` times on average, with the further copies evenly spread."""
    for number, item in enumerate(items):
        yield from [item] * (math.floor((number + 1) * times) - math.floor(number * times))


def mixed(parts: Sequence[Part]) -> Split:
    """Join the parts. The lightest is there once, so that no weight leaves a pair out."""
    if len(parts) == 1 and not parts[0].tag:
        return parts[0].split
    lightest = min(part.weight for part in parts)

    def rows() -> Iterator[Sequence[str]]:
        for split, weight, tag in parts:
            yield from repeated(((tagged(x, tag), y) for x, y in split), weight / lightest)

    return Split(" and ".join(x.split.name for x in parts), rows, parts[0].split.origin)


def turned_round(split: Split) -> Split:
    """Return the split with its targets as the sources."""
    turned = split.part("turned round", lambda: ((row[1], row[0]) for row in split.read()))
    return replace(turned, sieve=None)
