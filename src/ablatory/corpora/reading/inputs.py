"""The files that `score` and `generate` are given, which may have any of a corpus's formats."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from ablatory.config.reading import Reading
from ablatory.corpora.reading.columns import Wanted
from ablatory.corpora.reading.file import File
from ablatory.corpora.reading.sides import Side, side_by_side
from ablatory.corpora.reading.table import Role
from ablatory.errors import InputError
from ablatory.notices import say


class Scored(NamedTuple):
    sources: list[str]
    """Empty if no file was given."""
    references: list[list[str | None]]
    """Sets of them, of which only the first is sure to be whole."""
    outputs: list[list[str]]
    """By file."""


def read_side(name: str | Path, role: Role, language: Wanted, reading: Reading) -> Iterator[str]:
    """A text for each line or row, so that others can be set beside them."""
    side = Side(File.named(name, _whole(reading)), role, language)
    return (texts[0] if texts else "" for texts in side.texts(Counter()))


def read_for_scoring(
    source: str | Path | None,
    references: Sequence[str],
    outputs: Sequence[str],
    language: str | None,
    reading: Reading,
) -> Scored:
    sides = [Side(File.named(name, _whole(reading)), "target", language) for name in references]
    others = [Side(File.named(name, reading), "output", language) for name in outputs]
    others += [Side(File.named(source, reading), "source", None)] if source else []
    for side in others[: len(outputs)]:
        if side.table and any(
            side.how["file"] == x.how["file"] and side.columns == x.columns for x in sides
        ):
            raise InputError(
                f"{side} would be scored against itself; name the outputs' column after a #"
            )
    for side in filter(lambda side: side.table, [*sides, *others]):
        say(f"{side}: reading {', '.join(side.how['columns'][side.role])} as the {side.role}")
    wanted, written = [], []
    for row in side_by_side([*sides, *others], Counter()):
        given, found = row[: len(sides)], row[len(sides) :]
        if any(given):  # WMT's test suites have outputs, but no references
            if None in found:
                raise InputError(f"{others[found.index(None)]} lacks some of the segments")
            wanted.append([text.strip() for texts in given for text in texts or []])
            written.append([texts[0].strip() for texts in found if texts])
    if not any(texts[0] for texts in wanted):
        raise InputError(f"{references[0]} has no text")
    by_file = list(map(list, zip(*written, strict=True)))
    return Scored(by_file.pop() if source else [], list(map(list, zip_longest(*wanted))), by_file)


def _whole(reading: Reading) -> Reading:
    if reading.skip_bad_rows:
        raise InputError("leaving out a bad row would shift the lines after it; mend it instead")
    return reading
