"""TSV, CSV and their kin. Python's `csv` parses; this module settles the dialect."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING

from ablatory.config.reading import SEPARATORS
from ablatory.corpora.reading.file import File
from ablatory.corpora.reading.grid import HEADER_REACH, Line, grid_table, names_columns, usual_width
from ablatory.corpora.reading.table import SAMPLE, Dropped, Table, bad_row
from ablatory.corpora.reading.text import one_line
from ablatory.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

NAMES = {mark: name for name, mark in SEPARATORS.items()}
NONE = "\x1f"
"""The separator of a file with one column."""
EXCELS_HINT = re.compile(r'"?sep=([^\w\s"]|\t)"?')
QUOTED = re.compile(r'"(?:[^"]|"")*+"')
DIALOGUE = re.compile(r'("[^"]*[.?!。？！]")+')
"""Speeches with no space between them, as in Chinese, look like doubled quotes."""


def delimited_table(file: File, wanted: Sequence[str]) -> Table:
    reading = file.reading
    separator = reading.separator or _separator(file, wanted)
    quoting = _is_quoted(file, separator) if reading.quoting is None else reading.quoting
    quoting = quoting and len(separator) == 1

    def lines(dropped: Dropped) -> Iterator[Line]:
        rows = _quoted(file, separator, dropped) if quoting else _bare(file.lines(), separator)
        for number, cells in rows:
            if number > 1 or not EXCELS_HINT.fullmatch(separator.join(cells)):
                yield number, list(map(one_line, cells)) or [""]

    how = {
        "format": "table",
        "encoding": file.encoding,
        "separator": None if separator == NONE else NAMES.get(separator, separator),
        "quoting": quoting,
    }
    return grid_table(str(file), lines, how, reading, wanted)


def _bare(lines: Iterable[str], separator: str) -> Iterator[Line]:
    return ((number, line.split(separator)) for number, line in enumerate(lines, 1))


def _parser(lines: Iterable[str], separator: str) -> "Reader":
    """`csv` would end a row at a lone CR, so a NUL, which no text has, stands in for it."""
    ended = (line.replace("\r", "\0") + "\n" for line in lines)
    return csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)


def _quoted(file: File, separator: str, dropped: Dropped) -> Iterator[Line]:
    reading = file.reading
    csv.field_size_limit(min(reading.limits.line_length, 2**31 - 1))
    parser = _parser(map(_unpadded(separator), file.lines()), separator)
    while True:
        number = parser.line_num + 1
        try:
            yield number, [cell.replace("\0", "\r") for cell in next(parser)]
        except StopIteration:
            return
        except csv.Error as error:
            where = f"{file}, line {number}"
            if "field limit" in str(error):
                raise InputError(
                    f"{where}: a quoted cell is too long; {reading.past('line_length')}"
                ) from None
            fault = (
                f"{where}: a quote opens a cell but does not close it (if quotes are part of the "
                f"text, set {reading.key('quoting')}=false)"
            )
            bad_row(fault, reading, dropped)
            dropped["malformed"] += parser.line_num - number  # the lines that it swallowed


def _unpadded(separator: str) -> Callable[[str], str]:
    """`csv` allows spaces before a quoted cell, but none after it."""
    mark = re.escape(separator)
    cell = re.compile(rf"(?:^|(?<={mark})) *+({QUOTED.pattern}) *+(?={mark}|$)")
    hint = re.compile(rf'" +(?:{mark}|$)')
    return lambda line: cell.sub(r"\1", line) if hint.search(line) else line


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
    return best[0] if best else NONE


def _roughly(lines: list[str], separator: str) -> list[list[str]]:
    """Split with quoting or without, whichever is more regular."""
    ways = [[cells for _, cells in _bare(lines, separator)]]
    if len(separator) == 1:
        with suppress(csv.Error):
            ways.insert(0, list(_parser(map(_unpadded(separator), lines), separator)))
    rows = ways[0] if separator in ",;" else max(ways, key=_regular_share)
    return [[cell.strip() for cell in row] for row in rows]


def _regular_share(rows: list[list[str]]) -> float:
    """Of rows with the usual number of cells, if that is two or more."""
    width = usual_width([row for row in rows if len(row) > 1])
    return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0.0


def _is_quoted(file: File, separator: str) -> bool:
    """Commas need quoting. Beside tabs, quotes are text unless the whole file shows otherwise."""
    if separator in ",;" or (separator == NONE and file.suffix == ".csv"):
        return True
    if len(separator) > 1:
        return False
    signs = _Signs()
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            signs.note(number, line, separator)
    if not signs.proof and not (signs.unclosed and _ragged(signs.widths)):
        return False
    strict = replace(file, reading=file.reading.model_copy(update={"skip_bad_rows": False}))
    try:
        widths = Counter(len(cells) for _, cells in _quoted(strict, separator, Counter()) if cells)
    except InputError:
        if not signs.proof:
            return False
        key = file.reading.key("quoting")
        raise InputError(
            f"{file}, line {signs.proof} is quoted as by a spreadsheet, but line {signs.unclosed} "
            f"is not; set {key}=false if quotes are part of the text, or else {key}=true"
        ) from None
    return bool(signs.proof) or _ragged(widths) < _ragged(signs.widths)


def _ragged(widths: Counter[int]) -> int:
    return widths.total() - max(widths.values(), default=0)


@dataclass
class _Signs:
    """What lines show of quoting, when they are split at every separator."""

    widths: Counter[int] = field(default_factory=Counter)
    first: int = 0  # this and the next two are the first lines that show it
    doubled: int = 0
    unclosed: int = 0
    doubled_lead: int = 0  # cells with doubled quotes, less those with bare ones
    quoted_rows: int = 0
    quoted_cells: int = 0
    for_commas_alone: bool = True  # as Excel quotes

    def note(self, number: int, line: str, separator: str) -> None:
        self.widths[line.count(separator)] += 1
        if '"' not in line:
            self.for_commas_alone &= "," not in line
            return
        cells = [cell.strip() for cell in line.split(separator)]
        quoted = [cell for cell in cells if QUOTED.fullmatch(cell)]
        bare = [cell for cell in cells if not QUOTED.fullmatch(cell) and not cell.isdecimal()]
        self.first = self.first or number
        doubled = sum('""' in cell[1:-1] and not DIALOGUE.fullmatch(cell) for cell in quoted)
        self.doubled = self.doubled or number * bool(doubled)
        self.doubled_lead += doubled - sum('"' in cell for cell in bare)
        self.unclosed = self.unclosed or number * any(cell.startswith('"') for cell in bare)
        self.quoted_rows += not any(bare)
        self.quoted_cells += len(quoted)
        self.for_commas_alone &= all("," in cell for cell in quoted)
        self.for_commas_alone &= not any("," in cell or '"' in cell for cell in bare)

    @property
    def proof(self) -> int:
        """A line that only quoting explains, or 0."""
        throughout = self.quoted_rows >= max(2, self.widths.total() - 1)  # but for a title
        by_excel = self.for_commas_alone and self.quoted_cells > 2
        return self.doubled * (self.doubled_lead >= 0) or self.first * (throughout or by_excel)
