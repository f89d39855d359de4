"""TSV, CSV and their kin. Python's `csv` parses; this module settles the dialect."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from ablatory.errors import InputError
from ablatory.text.reading.file import File
from ablatory.text.reading.grid import HEADER_REACH, Line, grid_table, names_columns, usual_width
from ablatory.text.reading.table import SAMPLE, Dropped, Table, bad_row
from ablatory.text.reading.text import tidied
from ablatory.text.settings import SEPARATORS

NAMES = {mark: name for name, mark in SEPARATORS.items()}
NO_SEPARATOR = "\x1f"
"""The separator of a file with one column."""
EXCELS_HINT = re.compile(r'"?sep=([^\w\s"]|\t)"?')
QUOTED = re.compile(r'"(?:[^"]|"")*+"')
DIALOGUE = re.compile(r'("[^"]*[.?!。？！]")+')
"""Speeches with no space between them, as in Chinese, look like doubled quotes."""


def delimited_table(file: File, typed: Sequence[str], both_sides: bool) -> Table:
    reading = file.reading
    separator = reading.separator or _separator(file, typed, both_sides)
    csv.field_size_limit(min(reading.limits.line_length, 2**31 - 1))
    if (quoting := len(separator) == 1 and reading.quoting) is None:
        is_csv = separator in ",;" or (separator == NO_SEPARATOR and file.suffix == ".csv")
        quoting = is_csv or _is_quoted(file, separator)

    def lines(dropped: Dropped) -> Iterator[Line]:
        bare = enumerate((line.split(separator) for line in file.lines()), 1)
        for number, cells in _quoted(file, separator, dropped) if quoting else bare:
            if number > 1 or not EXCELS_HINT.fullmatch(separator.join(cells)):
                yield number, list(map(tidied, cells)) or [""]

    named = None if separator == NO_SEPARATOR else NAMES.get(separator, separator)
    how = {"format": "table", "encoding": file.encoding, "separator": named, "quoting": quoting}
    return grid_table(str(file), lines, how, reading, typed)


def _parser(lines: Iterable[str], separator: str) -> Any:
    """Return a `csv.reader` that allows spaces around quoted cells, and gives a lone CR as NUL."""
    mark = re.escape(separator)
    padded = re.compile(rf"(?:^|(?<={mark})) *+({QUOTED.pattern}) *+(?={mark}|$)")
    lines = (padded.sub(r"\1", line) if '" ' in line else line for line in lines)
    ended = (line.replace("\r", "\0") + "\n" for line in lines)
    return csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)


def _quoted(file: File, separator: str, dropped: Dropped) -> Iterator[Line]:
    reading, parser = file.reading, _parser(file.lines(), separator)
    while number := parser.line_num + 1:
        try:
            yield number, [cell.replace("\0", "\r") for cell in next(parser)]
        except StopIteration:
            return
        except csv.Error:
            fault = (
                f"{file}, line {number}: a quote opens a cell but does not close it (if quotes "
                f"are part of the text, set {reading.key('quoting')}=false)"
            )
            bad_row(fault, reading, dropped)
            dropped["malformed"] += parser.line_num - number  # the lines that it swallowed


def _separator(file: File, typed: Sequence[str], both_sides: bool) -> str:
    needs_columns = both_sides or file.parts
    if file.suffix in (".tsv", ".tab") and not needs_columns and "\t" not in file.start:
        return NO_SEPARATOR  # its commas are text
    sample = file.first_lines(SAMPLE)
    if sample and (hint := EXCELS_HINT.fullmatch(sample[0])):
        return hint[1]
    split = {mark: _roughly(sample, mark) for mark in NAMES}
    shares = {mark: _regular_share(rows) for mark, rows in split.items()}
    for mark, rows in split.items():
        headers = (len(row) > 1 and names_columns(row, typed) for row in rows[:HEADER_REACH])
        if (shares[mark] > 0.5 or file.suffix == ".csv") and any(headers):
            return mark
    for mark in ("\t", "|||"):  # no sentence has these
        if 2 * sum(len(row) > 1 for row in split[mark]) >= len(sample) > 0:
            return mark
    has_columns = file.suffix == ".tsv" or any(map(str.isdecimal, typed))
    if has_columns and file.suffix != ".csv" and "\t" in "".join(sample):
        return "\t"
    enough = max(0.8 if file.suffix == ".csv" else 1.0, *(shares[mark] for mark in ",;|"))
    if len(best := [mark for mark in ",;|" if shares[mark] == enough]) > 1:
        settings = " or ".join(f"{file.reading.key('separator')}={NAMES[mark]}" for mark in best)
        raise InputError(f"{file} has more than one possible separator; set {settings}")
    return best[0] if best else NO_SEPARATOR


def _roughly(lines: list[str], separator: str) -> list[list[str]]:
    """Split with quoting or without, whichever is more regular."""
    ways = [[line.split(separator) for line in lines]]
    with suppress(csv.Error):
        ways = [list(_parser(lines, separator)), *ways] if len(separator) == 1 else ways
    rows = ways[0] if separator in ",;" else max(ways, key=_regular_share)
    return [[cell.strip() for cell in row] for row in rows]


def _regular_share(rows: list[list[str]]) -> float:
    """Return the share of rows with the usual number of cells, if that is two or more."""
    width = usual_width([row for row in rows if len(row) > 1])
    return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0.0


def _is_quoted(file: File, separator: str) -> bool:
    """Tell whether a spreadsheet wrote the quotes beside tabs. Refuse a file that shows both."""
    if not any('"' in block for block in file.blocks()):
        return False
    cells: Counter[str] = Counter()
    line_of: dict[str, int] = {}
    for number, line in enumerate(file.lines(), 1):
        for kind in map(_kind, map(str.strip, line.split(separator))):
            cells[kind] += 1
            line_of.setdefault(kind, number)
    with suppress(csv.Error):  # a cell with a line break looks stray, and leaves rows uneven
        bare = (line.split(separator) for line in file.lines())
        if cells["stray"] and _uneven(_parser(file.lines(), separator)) < _uneven(bare):
            return True
    if cells["stray"] and cells["escaped"]:
        key = file.reading.key("quoting")
        raise InputError(
            f"{file}, line {line_of['escaped']} is quoted as by a spreadsheet, but line "
            f"{line_of['stray']} is not; set {key}=false if quotes are text, or else {key}=true"
        )
    # A writer quotes the cells that need it, or all text. Excel also quotes those with a comma.
    quotes_all = cells["quoted"] + cells["quoted,"] > cells["bare"] + cells["bare,"]
    as_excel = cells["quoted,"] and not (cells["quoted"] or cells["bare,"])
    return not cells["stray"] and bool(cells["escaped"] or quotes_all or as_excel)


def _kind(cell: str) -> str:
    """Classify a cell. No spreadsheet writes a `stray` quote, and no one else an `escaped` one."""
    if '"' not in cell:
        return "bare" + "," * ("," in cell) if cell.strip("0123456789.-") else "number"
    if not QUOTED.fullmatch(cell):
        return "stray"
    if '""' not in cell[1:-1]:
        return "quoted" + "," * ("," in cell)
    return "either" if DIALOGUE.fullmatch(cell) else "escaped"


def _uneven(rows: Iterable[list[str]]) -> int:
    """Count the rows that are shorter than usual, or have text beyond the usual cells."""
    shapes = Counter((len(x), max(at for at, y in enumerate(x) if y)) for x in rows if any(x))
    usual = max(shapes.most_common(1), default=((0, 0), 0))[0][0]
    return sum(count for (size, last), count in shapes.items() if not last < usual <= size)
