"""The one reader of users' text. Only a line feed ends a line."""

import codecs
import gzip
import io
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ablatory.errors import InputError

MARKED_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_lines(path: Path) -> Iterator[str]:
    try:
        with path.open("rb") as file:
            compressed = file.peek(2).startswith(b"\x1f\x8b")
            yield from decode_lines(gzip.GzipFile(fileobj=file) if compressed else file, str(path))  # type: ignore[arg-type]
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{path} cannot be read: {getattr(error, 'strerror', None) or error}"
        ) from None


def decode_lines(stream: IO[bytes], name: str) -> Iterator[str]:
    """Lines without their ends, in composed form (NFC), from UTF-8 or from text with a BOM."""
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    head = buffered.peek(4)
    marked = (encoding for mark, encoding in MARKED_ENCODINGS.items() if head.startswith(mark))
    text = io.TextIOWrapper(buffered, next(marked, "utf-8-sig"), "surrogateescape", newline="\n")
    number = 0
    try:
        for number, line in enumerate(text, 1):
            line.encode()  # fails on the bytes that did not decode, in the line that holds them
            if "\0" in line:
                raise InputError(f"{name}, line {number}: a NUL character; save it as UTF-8 text")
            if number == 1 and not line.endswith("\n") and "\r" in line.strip():
                raise InputError(f"{name} ends its lines with CR alone; save it with LF or CRLF")
            yield unicodedata.normalize("NFC", line.rstrip("\r\n"))
    except UnicodeError:
        raise InputError(f"{name}, line {number or 1}: not UTF-8 text; save it as UTF-8") from None
    finally:
        if not stream.closed:
            text.detach().detach()  # the stream is its owner's to close
