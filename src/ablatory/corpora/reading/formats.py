"""Which format a file has. Its content decides, and its name only where that leaves doubt."""

import re
from collections.abc import Sequence
from typing import Literal

from ablatory.config.reading import Format
from ablatory.corpora.reading.archives import ZIP
from ablatory.corpora.reading.binary import parquet_table, workbook_table
from ablatory.corpora.reading.delimited import delimited_table
from ablatory.corpora.reading.file import File
from ablatory.corpora.reading.hub import DataSet, is_data_set
from ablatory.corpora.reading.json_records import json_table
from ablatory.corpora.reading.markup import tmx_table, wmt_table
from ablatory.corpora.reading.sgml import sgml_table
from ablatory.corpora.reading.table import Table
from ablatory.errors import InputError

Kind = Format | Literal["huggingface"]

ROOT = re.compile(r"<(?:\w+:)?([a-zA-Z]+)[\s>]")
ROOTS: dict[str, Kind] = {
    "tmx": "tmx",
    "dataset": "xml",
    **dict.fromkeys(["srcset", "refset", "tstset", "mteval"], "sgml"),
}
JSON_START = re.compile(r'\{\s*"|\[\s*(\{|\[?\s*"[^\n]*"\s*,|\[\s*")')
SUFFIXES: dict[str, Kind] = {
    **dict.fromkeys([".tsv", ".csv", ".tab"], "table"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".sgm", ".sgml"], "sgml"),
    ".tmx": "tmx",
    ".xml": "xml",
}
READERS = {
    "json": json_table,
    "tmx": tmx_table,
    "sgml": sgml_table,
    "xml": wmt_table,
    "parquet": parquet_table,
}


def format_of(file: File, both_sides: bool) -> Kind:
    """A file for one side is plain text unless it is clearly not, whatever its sentences hold."""
    if is_data_set(file):
        return "huggingface"
    if file.is_pipe:
        return "text"
    if file.reading.format:
        return file.reading.format
    if file.head.startswith((b"PAR1\x15", *ZIP)) or file.suffix == ".parquet":
        return "xlsx" if file.head.startswith(ZIP) else "parquet"
    start = file.head.decode(file.encoding, "ignore").lstrip()
    by_name = SUFFIXES.get(file.suffix)
    if start.startswith("<") and (root := ROOT.search(start)) and root[1].lower() in ROOTS:
        return ROOTS[root[1].lower()]
    if by_name in ("tmx", "xml", "sgml"):
        return by_name if start.startswith("<") else "table" if both_sides else "text"
    if file.suffix == ".tsv" and not (both_sides or file.parts or "\t" in start):
        return "text"
    if by_name or not (both_sides or file.parts):
        return by_name or "text"
    return "json" if JSON_START.match(start) else "table"


def open_table(
    file: File, kind: Kind, wanted: Sequence[str], split: str | None
) -> tuple[Table, str | None]:
    """The table, and the column that the file's name ends in, if any."""
    used = 0
    if kind == "huggingface":
        table, used = DataSet(file).table(split)
    elif kind == "xlsx":
        table, used = workbook_table(file, [*wanted, *file.parts[-1:]], split)
    elif kind in READERS:
        table = READERS[kind](file)
    else:
        table = delimited_table(file, [*wanted, *file.parts[-1:]])
    if not table.sample:
        found = (
            f"read as {table.how['format']}"
            if kind == "huggingface" or file.head
            else "which is empty"
        )
        raise InputError(f"no sentence pairs in {table.name}, {found}")
    return table, "#".join(file.parts[used:]) or None
