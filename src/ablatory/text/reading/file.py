"""A file as the user names it, with a part of it after each `#`, out of whatever packs it."""

import bz2
import gzip
import io
import lzma
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import webencodings

from ablatory.errors import InputError, unknown
from ablatory.files import user_path
from ablatory.text.reading import text
from ablatory.text.settings import Reading

DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
NO_DATA = re.compile(r"(^|/)(__MACOSX/|\.(?!/)|_about|readme|licen[cs]e|copying)|/$", re.IGNORECASE)
ALWAYS_UNPACKED = 2**23
"""Bytes that are harmless at any ratio."""


@contextmanager
def naming_damage(name: object) -> Iterator[None]:
    """Name the file in whatever error a library raises for a missing or damaged one."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{name}: {'no such file' if error.errno else error}") from None
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"{name} cannot be read: {' '.join(reason.split())}") from None


@dataclass(frozen=True)
class File:
    path: Path
    reading: Reading
    parts: tuple[str, ...] = ()
    """Those still to be found: a zip's member, then a sheet or a split, then a column."""
    member: str | None = None

    @classmethod
    def named(cls, name: str | Path, reading: Reading) -> "File":
        """Split a name at each `#` that does not belong to the name of a file or folder."""
        pieces = str(name).split("#")
        paths = [user_path("#".join(pieces[:count])) for count in range(len(pieces), 0, -1)]
        path = next(filter(os.path.exists, paths), paths[-1])
        return cls(path, reading, tuple(pieces[len(pieces) - paths.index(path) :]))

    def __str__(self) -> str:
        return f"{self.path}#{self.member}" if self.member else str(self.path)

    @property
    def suffix(self) -> str:
        name = (self.member or self.path.name).lower()
        return Path(re.sub(r"\.(gz|bz2|xz)$", "", name)).suffix

    @property
    def is_pipe(self) -> bool:
        """Whether it can be read only once, and so is held in memory."""
        return os.path.exists(self.path) and not (self.path.is_file() or self.path.is_dir())

    def members(self) -> list["File"] | None:
        """Return the member of a zip archive that is named, or else all that may hold data."""
        if self.member or not os.path.isfile(self.path) or not is_zipfile(self.path):
            return None
        with naming_damage(self), ZipFile(self.path) as archive:
            if "[Content_Types].xml" in archive.namelist():  # a workbook
                return None
            names = [name for name in archive.namelist() if not NO_DATA.search(name)]
        if self.parts:
            fitting = [name for name in names if f"/{name}".endswith(f"/{self.parts[0]}")]
            if fitting := [name for name in fitting if name == self.parts[0]] or fitting:
                return [replace(self, member=name, parts=self.parts[1:]) for name in fitting]
            if len(names) != 1 or "." in self.parts[0]:
                raise unknown(f"file in {self}", self.parts[0], names)
        return [replace(self, member=name) for name in names]

    def unzipped(self) -> "File":
        if (found := self.members()) is not None and len(found) != 1:
            names = ", ".join(str(each.member) for each in found[:8])
            choice = f" ({names}); name one: {found[0]}" if found else " of data"
            raise InputError(f"{self} holds {len(found)} files{choice}")
        return found[0] if found else self

    def chunks(self) -> Iterator[bytes]:
        with naming_damage(self), ExitStack() as stack:
            stream: Any = stack.enter_context(
                io.BufferedReader(io.BytesIO(self._piped)) if self.is_pipe else self.path.open("rb")
            )
            if self.member:
                stream = stack.enter_context(ZipFile(stream).open(self.member))
            for magic, decompress in DECOMPRESSORS.items():
                if re.match(magic, stream.peek(10)):
                    stream = stack.enter_context(decompress(stream))
            given = 0
            while chunk := stream.read(text.BLOCK):
                self.check_unpacked(given := given + len(chunk))
                yield chunk

    def check_unpacked(self, size: int) -> None:
        if size > max(ALWAYS_UNPACKED, self.reading.limits.decompression_ratio * self._size):
            limit = self.reading.past("decompression_ratio")
            raise InputError(f"{self} unpacks to too many times its size; {limit}")

    @cached_property
    def _piped(self) -> bytes:
        return self.path.read_bytes()

    @cached_property
    def _size(self) -> int:
        return len(self._piped) if self.is_pipe else self.path.stat().st_size

    @cached_property
    def head(self) -> bytes:
        return next(self.chunks(), b"")

    @cached_property
    def start(self) -> str:
        """The text of the first bytes, with whatever does not decode replaced."""
        return str(webencodings.decode(self.head, text.codec(self.reading))[0].lstrip())

    @property
    def encoding(self) -> str:
        return str(webencodings.decode(self.head, text.codec(self.reading))[1].name)

    def blocks(self) -> Iterator[str]:
        return text.decode(self.chunks(), str(self), self.reading)

    def lines(self) -> Iterator[str]:
        return text.split_lines(self.blocks(), str(self), self.reading)

    def first_lines(self, count: int) -> list[str]:
        """Return the first lines that are not blank."""
        return list(islice(filter(str.strip, self.lines()), count))
