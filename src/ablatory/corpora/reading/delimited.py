"""TSV, CSV and their kin. Python's `csv` parses; this module settles the dialect."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from ablatory.config.reading import SEPARATORS
from ablatory.corpora.reading.file import File
from ablatory.corpora.reading.grid import HEADER_REACH, Line, grid_table, names_columns, usual_width
from ablatory.corpora.reading.quoting import NO_SEPARATOR, csv_parser, is_quoted, quoted_rows
from ablatory.corpora.reading.table import SAMPLE, Dropped, Table
from ablatory.corpora.reading.text import one_line
from ablatory.errors import InputError

NAMES = {mark: name for name, mark in SEPARATORS.items()}
EXCELS_HINT = re.compile(r'"?sep=([^\w\s"]|\t)"?')


def delimited_table(file: File, wanted: Sequence[str]) -> Table:
    reading = file.reading
    separator = reading.separator or _separator(file, wanted)
    quoting = is_quoted(file, separator) if reading.quoting is None else reading.quoting
    quoting = quoting and len(separator) == 1

    def lines(dropped: Dropped) -> Iterator[Line]:
        rows = quoted_rows(file, separator, dropped) if quoting else _bare(file.lines(), separator)
        for number, cells in rows:
            if number > 1 or not EXCELS_HINT.fullmatch(separator.join(cells)):
                yield number, list(map(one_line, cells)) or [""]

    how = {
        "format": "table",
        "encoding": file.encoding,
        "separator": None if separator == NO_SEPARATOR else NAMES.get(separator, separator),
        "quoting": quoting,
    }
    return grid_table(str(file), lines, how, reading, wanted)


def _bare(lines: Iterable[str], separator: str) -> Iterator[Line]:
    return ((number, line.split(separator)) for number, line in enumerate(lines, 1))


def _separator(file: File, wanted: Sequence[str]) -> str:
    sample = list(islice((line for line in file.lines() if line.strip()), SAMPLE))
    if sample and (hint := EXCELS_HINT.fullmatch(sample[0])):
        return hint[1]
    split = {mark: _roughly(sample, mark) for mark in NAMES}
    shares = {mark: _regular_share(rows) for mark, rows in split.items()}
    for mark, rows in split.items():
        headers = (
            row for row in rows[:HEADER_REACH] if len(row) > 1 and names_columns(row, wanted)
        )
        if (shares[mark] > 0.5 or file.suffix == ".csv") and any(headers):
            return mark
    for mark in ("\t", "|||"):  # no sentence has these
        if 2 * sum(len(row) > 1 for row in split[mark]) >= len(sample) > 0 and shares[mark]:
            return mark
    enough = 0.8 if file.suffix == ".csv" else 1.0
    best = [mark for mark in ",;|" if shares[mark] == max(enough, *map(shares.__getitem__, ",;|"))]
    if len(best) > 1:
        key = file.reading.key("separator")
        settings = " or ".join(f"{key}={NAMES[mark]}" for mark in best)
        raise InputError(f"{file} has more than one possible separator; set {settings}")
    return best[0] if best else NO_SEPARATOR


def _roughly(lines: list[str], separator: str) -> list[list[str]]:
    """Split with quoting or without, whichever is more regular."""
    ways = [[cells for _, cells in _bare(lines, separator)]]
    if len(separator) == 1:
        with suppress(csv.Error):
            ways.insert(0, list(csv_parser(lines, separator)))
    rows = ways[0] if separator in ",;" else max(ways, key=_regular_share)
    return [[cell.strip() for cell in row] for row in rows]


def _regular_share(rows: list[list[str]]) -> float:
    """Of rows with the usual number of cells, if that is two or more."""
    width = usual_width([row for row in rows if len(row) > 1])
    return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0.0
