"""From bytes to text, and to lines. U+2028, U+0085 and a CR among line feeds end no line."""

import codecs
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from ablatory.config.reading import Reading
from ablatory.errors import InputError

BLOCK = 2**16
MARKED_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
BOM = "\ufeff"
NOT_TEXT = re.compile("[\0\ud800-\udfff]")
"""Bytes that do not decode become surrogates, so that their line can be named."""


def marked_encoding(head: bytes) -> str | None:
    return next((name for mark, name in MARKED_ENCODINGS.items() if head.startswith(mark)), None)


def proves_utf8(stream: io.BufferedReader, named: str) -> bool:
    """Whether the first text beyond ASCII is UTF-8, as that of other encodings hardly ever is."""
    for block in iter(partial(stream.read, BLOCK), b""):
        if b"\0" in block:
            return False
        if not block.isascii():
            text = codecs.getincrementaldecoder("utf-8")("surrogateescape")
            return not NOT_TEXT.search(text.decode(block + stream.read(BLOCK)))
    return codecs.lookup(named).name.startswith(("utf-16", "utf-32"))  # their line ends have NULs


def decode_blocks(
    stream: io.BufferedReader, encoding: str, name: str, reading: Reading
) -> Iterator[str]:
    """As the bytes arrive, so that a line typed at a terminal is answered at once."""
    decoder, lines, block = codecs.getincrementaldecoder(encoding)("surrogateescape"), 0, b"?"
    while block:
        block = stream.read1(BLOCK)
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError:
            text = "\udc80"
        if fault := NOT_TEXT.search(text):
            line = lines + text.count("\n", 0, fault.start()) + 1
            raise InputError(f"{name}, line {line}: {_remedy(fault[0], encoding, reading)}")
        lines += text.count("\n")
        yield text


def _remedy(fault: str, encoding: str, reading: Reading) -> str:
    key = reading.key("encoding")
    if fault == "\0":
        return f"a NUL character; if this is UTF-16 text without a mark, set {key}=utf-16-le"
    return (
        f"not {encoding.removesuffix('-sig').upper()} text; save it as UTF-8, or name its "
        f"encoding, as in {key}=cp1252 (Western) or {key}=gb18030 (Chinese)"
    )


def split_lines(blocks: Iterable[str], name: str, reading: Reading) -> Iterator[str]:
    """Without their ends, in composed form (NFC). Joined files have a BOM in the middle."""
    count, rest = 0, ""
    for block in _with_line_feeds(iter(blocks), reading.limits.line_length):
        *lines, rest = (rest + block).split("\n")
        if (longest := max([rest, *lines], key=len))[reading.limits.line_length :]:
            number = count + [*lines, rest].index(longest) + 1
            raise InputError(f"{name}, line {number} is too long; {reading.past('line_length')}")
        count += len(lines)
        yield from map(_composed, lines)
    if rest:
        yield _composed(rest)


def _with_line_feeds(blocks: Iterator[str], longest_line: int) -> Iterator[str]:
    """In a file that has none, as old Macs wrote them, a CR takes their place."""
    start = ""
    for block in blocks:
        start += block
        if "\n" in block or len(start) > longest_line:
            break
    whole = chain([start], blocks)
    yield from whole if "\n" in start else (block.replace("\r", "\n") for block in whole)


def _composed(line: str) -> str:
    return unicodedata.normalize("NFC", line.rstrip("\r").lstrip(BOM))


def one_line(text: str) -> str:
    """A cell as a sentence. Outputs are a line each, so a line break in it becomes a space."""
    if "\n" in text:
        text = " ".join(filter(None, map(str.strip, text.split("\n"))))
    return unicodedata.normalize("NFC", text.strip().lstrip(BOM).lstrip())


def checked(text: str, where: str, reading: Reading) -> str:
    """For text that has not passed as a line of a file, or may have held escapes."""
    if len(text) > reading.limits.line_length:
        raise InputError(f"{where} has too long a text; {reading.past('line_length')}")
    if fault := NOT_TEXT.search(text):
        raise InputError(f"{where} holds U+{ord(fault[0]):04X}, which is no character of text")
    return one_line(text)
