"""Validation and test splits, cut off a corpus that has none.

A digest of its source picks a pair's split. So no source stands in two, and neither the seed nor
the order of the file has a say.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ablatory.errors import InputError
from ablatory.text.overlap import mark, source_key
from ablatory.text.parallel import Split

LARGEST_SHARE = 20
"""Each held-out split gets at most one source in so many."""
COMMON = 5
"""A source with more pairs is held out last, since it would outweigh the others in a score."""


class Cut:
    def __init__(self, whole: Split, names: Sequence[str], sources: int) -> None:
        self.whole, self.names, self.sources = whole, names, sources
        self._recipe = f"{' and '.join(names)} pairs (data.held_out={sources})"

    def held_out(self, name: str) -> Split:
        """Its rows are known, so using it never reads a large corpus."""
        return Split(f"the {name} split cut off {self.whole.name}", lambda: iter(self._rows[name]))

    def rest(self) -> Split:
        def rows() -> Iterator[Sequence[str]]:
            taken = {source_key(row[0]) for rows in self._rows.values() for row in rows}
            return (
                x for x in self.whole.read() if not (source_key(x[0]) in taken and _is_whole(x))
            )

        return self.whole.part(f"less its {self._recipe}", rows)

    @cached_property
    def _rows(self) -> dict[str, list[list[str]]]:
        return dict(self.whole.once(self._recipe, self._deal))

    def _deal(self) -> dict[str, list[list[str]]]:
        usable = (mark(source_key(row[0])) for row in self.whole.read() if _is_whole(row))
        marks, counts = np.unique(np.fromiter(usable, np.uint64), return_counts=True)
        if len(marks) <= len(self.names):
            settings = " and ".join(f"data.{name}" for name in self.names)
            raise InputError(
                f"{self.whole.name} has {len(marks)} different sources with a target, too few to "
                f"hold some out; set {settings}"
            )
        size = max(1, min(self.sources, len(marks) // LARGEST_SHARE))
        first = marks[np.argsort(counts > COMMON, kind="stable")[: size * len(self.names)]]
        splits = {each: self.names[at // size] for at, each in enumerate(first.tolist())}
        dealt: dict[str, list[list[str]]] = {name: [] for name in self.names}
        for row in self.whole.read():
            if _is_whole(row) and (name := splits.get(mark(source_key(row[0])))):
                dealt[name].append(list(row))
        return dealt


def _is_whole(row: Sequence[str]) -> bool:
    return bool(row[0].strip() and row[1].strip())
