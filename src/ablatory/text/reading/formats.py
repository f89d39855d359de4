"""Which format a file has. Its content decides, and its name only where that leaves doubt."""

import re
from collections.abc import Sequence

from ablatory.errors import InputError
from ablatory.text.reading import libraries, markup, toolkits
from ablatory.text.reading.delimited import delimited_table
from ablatory.text.reading.file import File
from ablatory.text.reading.records import json_table
from ablatory.text.reading.table import Table

NOT_READ = {
    rb"(?s)^.{257}ustar[\0 ]": "a tar archive; unpack it first",
    rb"^(\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a)": "packed by zstd, 7z or RAR; unpack it first",
    rb"^\xd0\xcf\x11\xe0": "an old or encrypted Office file; save it as xlsx or CSV",
    rb'^\xde\x12\x04\x95|(?m:^msgid +".*\n(?:(?:"|msgid_plural).*\n)*msgstr)': (
        "a gettext catalogue, which is not read; export it as TMX or as a table"
    ),
}
BINARY = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}
ROOTS = {"tmx": "tmx", "dataset": "xml", "mteval": "sgml"} | dict.fromkeys(markup.SGML_SETS, "sgml")
MARKUP_SUFFIXES = {".tmx": "tmx", ".xml": "xml", ".sgm": "sgml", ".sgml": "sgml"}
JSON_START = re.compile(r'\{\s*"|\[\s*(\{|\[?\s*"[^\n]*"\s*,|\[\s*")')
READERS = {
    "json": json_table,
    "tmx": markup.tmx_table,
    "sgml": markup.sgml_table,
    "xml": markup.wmt_table,
    "parquet": libraries.parquet_table,
}


def open_table(
    file: File, typed: Sequence[str], split: str | None, both_sides: bool
) -> tuple[Table, str | None]:
    """Return a file's table, and the column that its name ends in. `typed` may name columns."""
    file = file.unzipped()
    kind, typed = _format_of(file, both_sides), [*typed, *file.parts[-1:]]
    if kind == "huggingface":
        table, file = libraries.data_set_table(file, split)
    elif kind == "xlsx":
        table, file = libraries.workbook_table(file, typed, split)
    elif kind in READERS:
        table = READERS[kind](file)
    elif kind == "table" or (kind == "text" and both_sides):
        table = delimited_table(file, typed, both_sides)
    elif kind in toolkits.ENTRIES:
        table = toolkits.numbered_table(file, kind)
    else:
        table = toolkits.lines_table(file, kind)
    if not table.sample and (both_sides or kind != "text"):
        found = f"read as {kind}" if kind == "huggingface" or file.head else "which is empty"
        raise InputError(f"no sentence pairs in {table.name}, {found}")
    return table, "#".join(file.parts) or None


def _format_of(file: File, both_sides: bool) -> str:
    if libraries.is_data_set(file):
        return "huggingface"
    if file.reading.format:
        return file.reading.format
    if kind := BINARY.get(file.head[:4]):
        return kind
    for what in (what for sign, what in NOT_READ.items() if re.search(sign, file.head)):
        raise InputError(f"{file} is {what}")
    if file.start.startswith("<") and (tag := re.search(r"<(?:\w+:)?([a-zA-Z]+)[\s>]", file.start)):
        if (root := tag[1].lower()) in ROOTS:
            return ROOTS[root]
        if root == "xliff" or file.start.startswith("<?xml"):
            what = "XLIFF" if root == "xliff" else f"XML with the root <{root}>"
            raise InputError(f"{file} is {what}, which is not read; export it as TMX or a table")
    if file.start.startswith("<") and file.suffix in MARKUP_SUFFIXES:
        return MARKUP_SUFFIXES[file.suffix]
    is_table = file.suffix in (".tsv", ".csv", ".tab")
    if file.suffix in (".json", ".jsonl", ".ndjson"):
        return "json"
    if both_sides or (file.parts and file.parts[-1].isdecimal()):
        return "json" if not is_table and JSON_START.match(file.start) else "table"
    if (kind := toolkits.kind_of_lines(file)) not in ("text", "tabs", "|||"):
        return kind
    if file.parts or is_table:
        return "table"
    if kind != "text":
        raise InputError(
            f"{file} stands for one side, but its lines hold {kind}; name a column, as in "
            f"{file}#2, or give {file}#1 and {file}#2 if both are references. To take whole lines "
            f"as the text, set {file.reading.key('format')}=text"
        )
    return kind
