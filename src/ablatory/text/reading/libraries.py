"""Parquet, xlsx and Hugging Face data sets, each through its own optional library."""

import io
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ablatory.errors import InputError, require
from ablatory.text.reading.file import File, naming_damage
from ablatory.text.reading.grid import Line, grid_table
from ablatory.text.reading.records import records_table
from ablatory.text.reading.table import Dropped, Table
from ablatory.text.reading.text import checked

HUB_PREFIX = "hf:"
SPLIT_NAMES = {
    "train": ("train", "training"),
    "valid": ("validation", "valid", "dev", "val"),
    "test": ("test",),
}
BATCH, ROWS_OF_A_SHEET = 2000, 2**20


def _seekable(file: File) -> Any:
    is_plain = file.path.is_file() and not file.member and file.suffix == file.path.suffix.lower()
    return file.path.open("rb") if is_plain else io.BytesIO(b"".join(file.chunks()))


def named_for(split: str | None, names: Collection[str]) -> list[str]:
    """Return those of a file's sheets or splits whose name means `train`, `valid` or `test`."""
    return [name for name in names if name.strip().lower() in SPLIT_NAMES.get(split or "", ())]


def _part(file: File, names: Collection[str], fitting: Sequence[str]) -> tuple[str, File]:
    """Return the sheet or split that is named or else fits, and the file less that name."""
    if file.parts and file.parts[0] in names:
        return file.parts[0], replace(file, parts=file.parts[1:])
    if len(fitting) != 1:
        example = f"{file}#{next(iter(fitting or names), '')}"
        raise InputError(f"{file} has the parts {', '.join(names)}; name one: {example}")
    return fitting[0], file


def parquet_table(file: File) -> Table:
    require("pyarrow", str(file), extra="parquet")
    from pyarrow import parquet

    def records(_: Dropped) -> Iterator[tuple[int, Any]]:
        with naming_damage(file), _seekable(file) as stream:
            opened = parquet.ParquetFile(stream)
            groups = map(opened.metadata.row_group, range(opened.num_row_groups))
            file.check_unpacked(sum(group.total_byte_size for group in groups))
            batches = opened.iter_batches(BATCH, use_threads=False)
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)

    return records_table(str(file), file, records, {"format": "parquet"})


def workbook_table(file: File, typed: Sequence[str], split: str | None) -> tuple[Table, File]:
    """Return a sheet's table, and the file with the parts that are left to be found."""
    with naming_damage(file):  # a zip archive that was cut short begins as a workbook does
        stream = io.BytesIO(b"".join(file.chunks()))
        file.check_unpacked(sum(each.file_size for each in ZipFile(stream).infolist()))
    require("openpyxl", str(file), extra="xlsx")
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    def rows(sheet: Any) -> Iterator[list[str]]:
        with naming_damage(file):
            sheet.reset_dimensions()  # some writers state too few rows
            for values in islice(sheet.iter_rows(values_only=True), ROWS_OF_A_SHEET):
                shown = (int(x) if isinstance(x, float) and x.is_integer() else x for x in values)
                yield ["" if x is None else unescape(str(x)) for x in shown]

    with naming_damage(file), warnings.catch_warnings(action="ignore"):  # of unknown styles
        book = load_workbook(stream, read_only=True, data_only=True)
    heads = {x.title: list(islice(rows(x), BATCH)) for x in book if x.sheet_state == "visible"}
    tables = [x for x, head in heads.items() if sum(sum(map(bool, row)) > 1 for row in head) > 1]
    filled = [name for name, head in heads.items() if any(map(any, head))]
    sheet, rest = _part(file, book.sheetnames, named_for(split, heads) or tables or filled)
    name, width = f"{file}#{sheet}", max(map(len, islice(rows(book[sheet]), BATCH)), default=1)

    def lines(_: Dropped) -> Iterator[Line]:
        for number, values in enumerate(rows(book[sheet]), 1):
            cells = [checked(x, f"{name}, row {number}", file.reading) for x in values]
            yield number, cells + [""] * (width - len(cells))

    return grid_table(name, lines, {"format": "xlsx"}, file.reading, typed), rest


def is_data_set(file: File) -> bool:
    return str(file.path).startswith(HUB_PREFIX) or file.path.is_dir()


def data_set_splits(file: File) -> dict[str, Any]:
    """Load a folder, or `hf:NAME` or `hf:NAME:SUBSET` from the hub."""
    name, _, subset = str(file.path).removeprefix(HUB_PREFIX).partition(":")
    name, subset = (str(file.path), "") if file.path.is_dir() else (name, subset)
    require("datasets", str(file), extra="datasets")
    from datasets import load_dataset, load_from_disk

    with naming_damage(f"the Hugging Face data set {file}"):
        is_saved = any(Path(name, mark).exists() for mark in ("dataset_dict.json", "state.json"))
        found = load_from_disk(name) if is_saved else load_dataset(name, subset or None)
    return dict(found) if isinstance(found, dict) else {"train": found}


def data_set_table(file: File, split: str | None) -> tuple[Table, File]:
    """Return a split's table, and the file with the parts that are left to be found."""
    splits = data_set_splits(file)
    chosen, rest = _part(file, splits, named_for(split or "test", splits)[:1] or list(splits))

    def records(_: Dropped) -> Iterator[tuple[int, Any]]:
        with naming_damage(file):
            batches = splits[chosen].with_format("arrow").iter(BATCH)
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)

    return records_table(f"{file}#{chosen}", file, records, {"format": "huggingface"}), rest
