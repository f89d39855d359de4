"""Pairs as other programs write them. Each writer gives the bytes of one file."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from functools import partial
from pathlib import Path
from xml.sax.saxutils import escape

from builders import config_of

from ablatory.text.corpus import open_files


def rows_of(files, *overrides):
    """As a test split, which may have several references and loses no line."""
    names = [files] if isinstance(files, str) else files
    split = open_files(names, config_of("data=files", *overrides).data, "test")
    return [tuple(text.strip() for text in row) for row in split.read()]


def put(name, content, encoding="utf-8"):
    Path(name).write_bytes(content.encode(encoding) if isinstance(content, str) else content)
    return name


def delimited(pairs, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([("en", "de"), *pairs])
    return text.getvalue().encode()


def records(pairs):
    return [{"id": at, "translation": {"en": x, "de": y}} for at, (x, y) in enumerate(pairs)]


def tmx(pairs):
    unit = (
        '<tu><tuv xml:lang="EN-GB"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>{}</seg></tuv></tu>'
    )
    units = "".join(unit.format(*map(escape, pair)) for pair in pairs)
    return f'<tmx version="1.4"><header srclang="en"/><body>{units}</body></tmx>'.encode()


def segments(pairs, side):
    return "".join(f'<seg id="{at}">{escape(x[side])}</seg>\n' for at, x in enumerate(pairs, 1))


def wmt_xml(pairs):
    texts = f'<src lang="en">{segments(pairs, 0)}</src><ref lang="de">{segments(pairs, 1)}</ref>'
    return f'<dataset><doc id="a">{texts}</doc></dataset>'.encode()


def sgml(pairs):
    source = f'<srcset srclang="en"><doc docid="a">{segments(pairs, 0)}</doc></srcset>'
    target = f'<refset trglang="de"><doc docid="a">{segments(pairs, 1)}</doc></refset>'
    return f"<mteval>{source}{target}</mteval>".encode()


def arrow_table(pairs):
    """Left to find the types, some versions of pyarrow sort the languages."""
    import pyarrow as pa

    translation = pa.struct([("en", pa.string()), ("de", pa.string())])
    schema = pa.schema([("id", pa.int64()), ("translation", translation)])
    return pa.Table.from_pylist(records(pairs), schema)


def parquet(pairs):
    import pyarrow.parquet

    data = io.BytesIO()
    pyarrow.parquet.write_table(arrow_table(pairs), data)
    return data.getvalue()


def workbook(**sheets):
    import openpyxl

    book, data = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type in "fe"):
            cell.data_type = "s"  # text, though it looks like a formula
    book.save(data)
    return data.getvalue()


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


WRITERS = {
    "a.csv": delimited,
    "semicolons.csv": partial(delimited, delimiter=";"),
    "quoted.tsv": partial(delimited, delimiter="\t", quoting=csv.QUOTE_ALL),
    "a.jsonl": lambda pairs: "\n".join(map(json.dumps, records(pairs))).encode(),
    "a.json": lambda pairs: json.dumps(records(pairs), indent=1, ensure_ascii=False).encode(),
    "a.tmx": tmx,
    "a.xml": wmt_xml,
    "a.sgm": sgml,
    "a.parquet": parquet,
    "a.xlsx": lambda pairs: workbook(pairs=[("English", "German"), *pairs]),
}
PACKERS = {
    "": lambda name, data: data,
    ".gz": lambda name, data: gzip.compress(data),
    ".bz2": lambda name, data: bz2.compress(data),
    ".xz": lambda name, data: lzma.compress(data, preset=0),
    ".zip": lambda name, data: zipped({f"a/{name}": data, "README": "b", "__MACOSX/._a": "c"}),
}
