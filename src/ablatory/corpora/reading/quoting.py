"""Whether a table's quotes are markup or text, and its cells either way."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ablatory.corpora.reading.file import File
from ablatory.corpora.reading.grid import Line
from ablatory.corpora.reading.table import Dropped, bad_row
from ablatory.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

NO_SEPARATOR = "\x1f"
"""The separator of a file with one column."""
QUOTED = re.compile(r'"(?:[^"]|"")*+"')
DIALOGUE = re.compile(r'("[^"]*[.?!。？！]")+')
"""Speeches with no space between them, as in Chinese, look like doubled quotes."""


def csv_parser(lines: Iterable[str], separator: str) -> "Reader":
    """`csv` would end a row at a lone CR, so a NUL, which no text has, stands in for it."""
    ended = (line.replace("\r", "\0") + "\n" for line in map(_unpadded(separator), lines))
    return csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)


def quoted_rows(file: File, separator: str, dropped: Dropped) -> Iterator[Line]:
    reading = file.reading
    csv.field_size_limit(min(reading.limits.line_length, 2**31 - 1))
    parser = csv_parser(file.lines(), separator)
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


def is_quoted(file: File, separator: str) -> bool:
    """Commas need quoting. Beside tabs, quotes are text unless the whole file shows otherwise."""
    if separator in ",;" or (separator == NO_SEPARATOR and file.suffix == ".csv"):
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
        widths = Counter(
            len(cells) for _, cells in quoted_rows(strict, separator, Counter()) if cells
        )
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
