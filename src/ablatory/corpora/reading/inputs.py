"""The files that `score` and `generate` are given, which may have any of a corpus's formats."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from ablatory.config.reading import Reading
from ablatory.corpora.reading.columns import Wanted
from ablatory.corpora.reading.file import File
from ablatory.corpora.reading.sides import Side, side_by_side
from ablatory.errors import InputError


def read_sources(name: str | Path, language: Wanted, reading: Reading) -> Iterator[str]:
    """One for each line or row, so that outputs can be set beside them."""
    side = Side(File.named(name, _whole(reading)), "source", language)
    return (texts[0] if texts else "" for texts in side.texts(Counter()))


def read_for_scoring(
    references: Sequence[str], outputs: Sequence[str], language: str | None, reading: Reading
) -> tuple[list[list[str | None]], list[list[str]]]:
    """The sets of references, of which only the first is whole, and each file's outputs."""
    sides = [
        *(Side(File.named(name, _whole(reading)), "target", language) for name in references),
        *(Side(File.named(name, reading), "output", language) for name in outputs),
    ]
    wanted, written = [], []
    for row in side_by_side(sides, Counter()):
        given, found = row[: len(references)], row[len(references) :]
        if any(given):  # WMT's test suites have outputs, but no references
            if None in found:
                raise InputError(f"{outputs[found.index(None)]} lacks some of the segments")
            wanted.append([text.strip() for texts in given for text in texts or []])
            written.append([texts[0].strip() for texts in found if texts])
    if not any(texts[0] for texts in wanted):
        raise InputError(f"{references[0]} has no text")
    return list(map(list, zip_longest(*wanted))), list(map(list, zip(*written, strict=True)))


def _whole(reading: Reading) -> Reading:
    if reading.skip_bad_rows:
        raise InputError("leaving out a bad row would shift the lines after it; mend it instead")
    return reading
