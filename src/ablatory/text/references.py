"""Test sets that have a row for each reference of a source."""

from collections import defaultdict
from collections.abc import Sequence

from ablatory.errors import InputError
from ablatory.text.settings import Reading

Rows = Sequence[Sequence[str]]
"""Each has a source, and then its references."""

FEW = 3
"""So many sources may repeat in a test set of any size."""
OF_A_TEST_SET, OF_A_CORPUS = 0.25, 0.75
"""The share of rows with a repeated source from which to ask. Any corpus has many such rows."""


def grouped(
    rows: Rows, name: str, reading: Reading, share: float = OF_A_TEST_SET
) -> list[list[int]] | None:
    """Return the row numbers of each source, or None if every row is a pair of its own."""
    by_source: defaultdict[str | int, list[int]] = defaultdict(list)
    for at, row in enumerate(rows):
        by_source[row[0].strip() or at].append(at)
    groups = list(by_source.values())
    if reading.group_references is not None:
        return groups if reading.group_references else None
    several = [group for group in groups if len({rows[at][1].strip() for at in group}) > 1]
    if len(several) > FEW and sum(map(len, several)) >= share * len(rows):
        key = reading.key("group_references")
        raise InputError(
            f"{name} has {len(rows)} rows for {len(groups)} sources; set {key}=true if the rows of "
            f"a source are its references, or {key}=false to score each row on its own"
        )
    return None


def merged(rows: Rows, groups: list[list[int]] | None) -> Rows:
    """Return a row for each group, with all its references."""
    if groups is None:
        return rows
    references = ([x for at in group for x in rows[at][1:] if x.strip()] for group in groups)
    return [[rows[x[0]][0], *(y or [""])] for x, y in zip(groups, references, strict=True)]
