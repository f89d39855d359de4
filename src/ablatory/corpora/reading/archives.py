"""The bytes of a file, out of whatever packs them. The first bytes decide, and not the name."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from ablatory.config.reading import Reading
from ablatory.errors import InputError

DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
ZIP = (b"PK\x03\x04", b"PK\x05\x06")
UNSUPPORTED = {
    rb"(?s).{257}ustar[\0 ]": "a tar archive; unpack it first",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or use gz, bz2, xz or zip",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7z or RAR archive; unpack it first",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office file; save it as xlsx or CSV",
}
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
ZIP_FAULTS = (RuntimeError, ValueError, OverflowError)  # a password, or an unknown method
NO_DATA = re.compile(r"(^|/)(__MACOSX/|\.|_about|readme|licen[cs]e|copying)|/$", re.IGNORECASE)
ALWAYS_UNPACKED = 2**23
"""Bytes that are harmless at any ratio."""


@contextmanager
def unpacked(path: Path, member: str | None, reading: Reading) -> Iterator[io.BufferedReader]:
    with naming_damage(path), ExitStack() as stack:
        packed = stream = stack.enter_context(path.open("rb"))
        start = 0
        if member is not None:
            archive = stack.enter_context(open_zip(packed, str(path)))
            start = archive.getinfo(member).header_offset
            with naming_damage(path, *ZIP_FAULTS):
                stream = io.BufferedReader(stack.enter_context(archive.open(member)))  # type: ignore[arg-type]
        for magic, decompress in DECOMPRESSORS.items():
            if re.match(magic, stream.peek(10)):
                stream = stack.enter_context(decompress(stream))
                break
        if stream is not packed and packed.seekable():  # a pipe does not tell how much it gave
            rationed = _Rationed(stream, lambda: packed.tell() - start, path, reading)
            stream = io.BufferedReader(rationed)
        for magic, what in UNSUPPORTED.items():
            if re.match(magic, stream.peek(300)):
                raise InputError(f"{path} is {what}")
        yield stream


def members(path: Path) -> list[str] | None:
    """The data files in a zip archive; None if it is none, or is a workbook."""
    with naming_damage(path), path.open("rb") as file:
        if not file.peek(4).startswith(ZIP):
            return None
        with open_zip(file, str(path)) as archive:
            names = archive.namelist()
    if "[Content_Types].xml" in names:
        return None
    return [name for name in names if not NO_DATA.search(name.removeprefix("./"))]


def open_zip(file: IO[bytes], name: str) -> zipfile.ZipFile:
    with naming_damage(name, *ZIP_FAULTS):
        return zipfile.ZipFile(file)


def check_ratio(name: str | Path, size: int, packed_size: int, reading: Reading) -> None:
    if size > max(ALWAYS_UNPACKED, reading.limits.decompression_ratio * packed_size):
        raise InputError(
            f"{name} unpacks to too many times its size; {reading.past('decompression_ratio')}"
        )


@contextmanager
def naming_damage(name: str | Path, *others: type[Exception]) -> Iterator[None]:
    faults: tuple[type[Exception], ...] = (*DAMAGE, *others)
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name}: no such file") from None
    except faults as error:
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"{name} cannot be read: {' '.join(reason.split())}") from None


class _Rationed(io.RawIOBase):
    """Stops as soon as what came out is too much for what went in."""

    def __init__(
        self, stream: io.BufferedReader, taken: Callable[[], int], path: Path, reading: Reading
    ) -> None:
        self._stream, self._taken, self._path, self._reading = stream, taken, path, reading
        self._given = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        self._given += count
        check_ratio(self._path, self._given, self._taken(), self._reading)
        return count
