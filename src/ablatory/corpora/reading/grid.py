"""Rows of cells, from a delimited file or a sheet. Which of them is the header?"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from ablatory.config.reading import Reading
from ablatory.corpora.languages import language_of
from ablatory.corpora.reading.table import FILLER, SAMPLE, Column, Dropped, Row, Table, bad_row
from ablatory.errors import InputError
from ablatory.files import Json

Line = tuple[int, list[str]]
"""A row's number in the file, and its cells."""

HEADER_REACH = 10  # rows
NUMBERS_NAMES = ("", "#", "id", "idx", "index", "line", "n", "no", "nr", "unnamed: 0")
PLAIN_NAMES = {
    "source",
    "src",
    "target",
    "tgt",
    "reference",
    "ref",
    "prediction",
    "hypothesis",
    "hyp",
}
"""Beside other lower-case words, one of these is enough to make a header."""


def grid_table(
    name: str,
    lines: Callable[[Dropped], Iterator[Line]],
    how: Json,
    reading: Reading,
    wanted: Sequence[str],
    unit: str = "line",
) -> Table:
    """`wanted` are the names of columns that the user has typed."""
    sample = list(islice((line for line in lines(Counter()) if any(line[1])), SAMPLE))
    start, names = _header(sample, f"{name}, {unit}", reading, wanted) or (0, [])
    width = len(names) or usual_width([cells for _, cells in sample])
    # Where the last column is mostly empty, a stray separator pushes text into it and no further.
    endings = [cells[-1] for number, cells in sample if number > start and len(cells) == width]
    ends_empty = unit == "line" and 2 * sum(map(bool, endings)) < len(endings)

    def read(dropped: Dropped) -> Iterator[Row]:
        for number, cells in lines(dropped):
            if number <= start or (width > 1 and (not any(cells) or cells == names)):
                continue
            if len(cells) > width and any(cells[width - ends_empty :]):
                fault = f"{name}, {unit} {number} has {len(cells)} cells, and the table {width}"
                bad_row(fault, reading, dropped)
            else:
                yield number, cells if len(cells) == width else [*cells, *[None] * width][:width]

    columns = [Column.called(each) if each else Column() for each in names or [""] * width]
    return Table(name, columns, read, how | {"header": start or None}, unit)


def usual_width(rows: Sequence[list[str]]) -> int:
    return max(Counter(map(len, rows)).most_common(1), default=(1, 0))[0]


def names_columns(cells: Sequence[str], wanted: Sequence[str]) -> bool:
    """One such name may be a sentence, as `No` is, but two together are a header."""
    typed = {cell.casefold() for cell in cells} & {name.casefold() for name in wanted}
    if len(typed) > 1 or any(not language_of(name) for name in typed):
        return True
    columns = {cell.casefold(): Column.called(cell) for cell in cells}
    known = [column for name, column in columns.items() if column.is_known or name in typed]
    if len(cells) == 1:
        is_named = any(each.role or len(str(each.name)) > 3 for each in known)  # as `No` is not
        return bool(typed or is_named or FILLER.fullmatch(cells[0].casefold()))
    if PLAIN_NAMES & set(cells) and all(re.fullmatch("[a-z][a-z0-9_]*", x) for x in cells):
        return True
    rare = [x for x in columns.values() if x.language and not x.is_known and str(x.name).islower()]
    in_company = rare and columns.keys() & {"en", "eng", "fr", "fra"}
    return len(known) > 1 or bool(known and (in_company or "text" in columns))


def _header(sample: list[Line], where: str, reading: Reading, wanted: Sequence[str]) -> Line | None:
    if reading.header is False or not sample:
        return None
    if type(reading.header) is int:
        if chosen := [line for line in sample if line[0] == reading.header]:
            return chosen[0]
        raise InputError(f"{where} {reading.header} is no header: it is empty, or too far down")
    width = usual_width([cells for _, cells in sample[1:] or sample])
    if len(sample) > 1 and len(sample[0][1]) == width > 1 and _names_its_numbers(sample):
        return sample[0]
    titles = 0
    while width > 1 and titles < len(sample) - 1 and _filled(sample[titles][1]) == 1:
        titles += 1
    for index, (number, cells) in enumerate(sample[: HEADER_REACH if width > 1 else 1]):
        if _filled(cells) >= min(width, 2) and names_columns(_unusual(cells, sample), wanted):
            if all(_filled(above) < _filled(cells) for _, above in sample[:index]):
                return number, cells
            if reading.header is None:
                key = reading.key("header")
                raise InputError(
                    f"{where} {number} looks like a header, but there is text above it; set "
                    f"{key}={number} to leave that out, or {key}=false to read both as text"
                )
    is_header = reading.header or _heads_numbers([cells for _, cells in sample[titles:]])
    return sample[titles] if is_header else None


def _unusual(cells: list[str], sample: list[Line]) -> list[str]:
    """Without those that most rows have, as a column of language codes does."""
    counts = [sum(row[at : at + 1] == [x] for _, row in sample) for at, x in enumerate(cells)]
    return [x if n < 3 or 2 * n <= len(sample) else "" for x, n in zip(cells, counts, strict=True)]


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _names_its_numbers(sample: list[Line]) -> bool:
    """As pandas's index does, with an empty name, and a column of ids."""
    first, *others = (cells[0] for _, cells in sample)
    is_title = not any(sample[0][1][1:])
    return first.casefold() in NUMBERS_NAMES and not is_title and all(map(str.isdecimal, others))


def _heads_numbers(rows: list[list[str]]) -> bool:
    """Whether the first row has something else on top of a column of numbers."""
    for first, *others in zip(*rows, strict=False) if len(rows[0]) > 2 else ():
        if others and not re.search(r"\d", first) and all(map(str.isdecimal, others)):
            return True
    return False
