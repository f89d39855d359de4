"""Parquet and xlsx, each through its own optional library."""

import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import IO, Any

from ablatory.corpora.reading.archives import check_ratio, open_zip
from ablatory.corpora.reading.file import File
from ablatory.corpora.reading.grid import Line, grid_table
from ablatory.corpora.reading.libraries import BATCH, library_faults, require
from ablatory.corpora.reading.records import records_table
from ablatory.corpora.reading.table import SPLIT_NAMES, Dropped, Table
from ablatory.corpora.reading.text import checked
from ablatory.errors import InputError, unknown

MOST_ROWS, ROWS_FOR_WIDTH = 2**20, 2000


def parquet_table(file: File) -> Table:
    require("pyarrow", "parquet", str(file))
    from pyarrow import parquet

    def records(_: Dropped) -> Iterator[tuple[int, Any]]:
        with _seekable(file) as stream, library_faults(str(file)):
            opened = parquet.ParquetFile(stream)
            groups = map(opened.metadata.row_group, range(opened.num_row_groups))
            size = sum(group.total_byte_size for group in groups)
            check_ratio(str(file), size, file.path.stat().st_size, file.reading)
            batches = (batch.to_pylist() for batch in opened.iter_batches(BATCH, use_threads=False))
            yield from enumerate(chain.from_iterable(batches), 1)

    return records_table(str(file), records, {"format": "parquet"}, file.reading, "row")


def workbook_table(file: File, wanted: Sequence[str], split: str | None) -> tuple[Table, int]:
    """Also how many of the file's parts it took to name the sheet."""
    require("openpyxl", "xlsx", str(file))
    with _workbook(file) as book:
        named = file.parts[:1] if file.parts and file.parts[0] in book.sheetnames else ()
        sheet = named[0] if named else _only_sheet(book, file, split)
    name = f"{file}#{sheet}"

    def lines(_: Dropped) -> Iterator[Line]:
        with _workbook(file) as book:
            for number, values in enumerate(_rows(book[sheet]), 1):
                if number > MOST_ROWS:
                    raise InputError(f"{name} has more rows than a sheet can; it is damaged")
                cells = [checked(_shown(x), f"{name}, row {number}", file.reading) for x in values]
                yield number, cells + [""] * (width - len(cells))

    with _workbook(file) as book:
        width = max(map(len, islice(_rows(book[sheet]), ROWS_FOR_WIDTH)), default=1)
    return grid_table(name, lines, {"format": "xlsx"}, file.reading, wanted, "row"), len(named)


def _only_sheet(book: Any, file: File, split: str | None) -> str:
    """The one named after the split, or else the only one with a table on it."""
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    filled = {
        sheet.title: [sum(x is not None for x in row) for row in islice(_rows(sheet), 20)]
        for sheet in sheets
    }
    found = [name for name in filled if name.strip().lower() in SPLIT_NAMES.get(split or "", ())]
    found = found or [name for name, rows in filled.items() if sum(x > 1 for x in rows) > 1]
    found = found or [name for name, rows in filled.items() if any(rows)]
    if len(found) == 1:
        return str(found[0])
    if file.parts:
        raise unknown(f"sheet of {file}", file.parts[0], filled)
    if not found:
        raise InputError(f"{file} is empty")
    raise InputError(f"{file} has the sheets {', '.join(found)}; name one: {file}#{found[0]}")


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some writers state too few rows
    yield from (sheet.iter_rows(values_only=True))


def _shown(value: Any) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else unescape(str(value))


@contextmanager
def _workbook(file: File) -> Iterator[Any]:
    from openpyxl import load_workbook

    with _seekable(file) as stream, library_faults(str(file)):
        size = sum(each.file_size for each in open_zip(stream, str(file)).infolist())
        check_ratio(str(file), size, file.path.stat().st_size, file.reading)
        with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            book = load_workbook(stream, read_only=True, data_only=True)
        with closing(book):
            yield book


@contextmanager
def _seekable(file: File) -> Iterator[IO[bytes]]:
    with file.open() as stream:
        if stream.seekable():
            yield stream
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            yield copy
