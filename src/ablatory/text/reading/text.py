"""From bytes to text, and to lines. U+2028, U+0085 and a CR among line feeds end no line."""

import codecs
import re
import unicodedata
from collections.abc import Iterable, Iterator

import webencodings

from ablatory.errors import InputError
from ablatory.text.settings import Reading

BLOCK = 2**16
BOM = "\ufeff"
NOT_TEXT = re.compile("[\0\ud800-\udfff]")
"""Bytes that do not decode become surrogates, so that their line can be named."""
LINE_BREAK = "\N{LINE SEPARATOR}"
"""A cell's line break in text to be scored: a sentence end to ROUGE, and a space to all else."""


def codec(reading: Reading) -> webencodings.Encoding:
    """Return the encoding of a file that has no byte order mark."""
    name = reading.encoding or "utf-8"
    return webencodings.Encoding(name, codecs.lookup(name))


def decode(chunks: Iterable[bytes], name: str, reading: Reading) -> Iterator[str]:
    line, key, what = 1, reading.key("encoding"), f"not {codec(reading).name.upper()} text"
    try:
        for block in webencodings.iter_decode(chunks, codec(reading), "surrogateescape")[0]:
            fault = NOT_TEXT.search(block)
            line += block.count("\n", 0, fault.start() if fault else None)
            if fault:
                what = "a NUL character" if fault[0] == "\0" else what
                raise UnicodeError
            yield block
    except UnicodeError:
        raise InputError(
            f"{name}, line {line}: {what}; save it as UTF-8, or name its encoding, "
            f"as in {key}=cp1252, {key}=gb18030 or {key}=utf-16-le"
        ) from None


def split_lines(blocks: Iterable[str], name: str, reading: Reading) -> Iterator[str]:
    """Yield lines without their ends, in composed form. CR ends them in a file with no LF."""
    count, rest, end, limit = 0, "", "", reading.limits.line_length
    for block in blocks:
        rest += block
        end = end or ("\n" if "\n" in block else "\r" if len(rest) > limit else "")
        *lines, rest = rest.split(end or "\n")
        if len(longest := max([rest, *lines], key=len)) > limit:
            number = count + [*lines, rest].index(longest) + 1
            raise InputError(f"{name}, line {number} is too long; {reading.past('line_length')}")
        count += len(lines)
        yield from map(_composed, lines)
    yield from map(_composed, rest.removesuffix("\r").split(end or "\r") if rest else [])


def _composed(line: str) -> str:
    """Joined files have a BOM in the middle."""
    return unicodedata.normalize("NFC", line.rstrip("\r").lstrip(BOM))


def tidied(cell: str) -> str:
    """Return a cell in composed form, without blank lines or space around its lines."""
    if "\n" in cell:
        cell = "\n".join(filter(None, map(str.strip, cell.split("\n"))))
    return unicodedata.normalize("NFC", cell.strip().lstrip(BOM).lstrip())


def checked(cell: str, where: str, reading: Reading) -> str:
    """Tidy a cell that has not passed as a line of a file, or may have held escapes."""
    if len(cell) > reading.limits.line_length:
        raise InputError(f"{where} has too long a text; {reading.past('line_length')}")
    if fault := NOT_TEXT.search(cell):
        raise InputError(f"{where} holds U+{ord(fault[0]):04X}, which is no character of text")
    return tidied(cell)
