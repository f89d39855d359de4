"""A file as the user names it: a path, and after each `#` a part of it."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ablatory.config.reading import Reading
from ablatory.corpora.reading import archives, text
from ablatory.errors import InputError, unknown
from ablatory.files import user_path

PACKING = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)
DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*\sencoding\s*=\s*["'](?!(?i:utf))([\w-]+)""")


@dataclass(frozen=True)
class File:
    path: Path
    reading: Reading
    parts: tuple[str, ...] = ()
    """Those still to be found: a zip's member, then a sheet or a split, then a column."""
    member: str | None = None

    @classmethod
    def named(cls, name: str | Path, reading: Reading) -> "File":
        """A `#` that belongs to the name of a file or folder is left to it."""
        pieces = str(name).split("#")
        paths = [user_path("#".join(pieces[:count])) for count in range(len(pieces), 0, -1)]
        path = next(filter(os.path.exists, paths), paths[-1])
        return cls(path, reading, tuple(pieces[len(pieces) - paths.index(path) :]))

    def __str__(self) -> str:
        return f"{self.path}#{self.member}" if self.member else str(self.path)

    @property
    def suffix(self) -> str:
        return Path(PACKING.sub("", self.member or self.path.name)).suffix.lower()

    @property
    def is_pipe(self) -> bool:
        """Such a file can be read only once."""
        return os.path.exists(self.path) and not (self.path.is_file() or self.path.is_dir())

    def members(self) -> list["File"] | None:
        """Of a zip archive: the one that is named, or else all that may hold data."""
        if self.member or not os.path.isfile(self.path):
            return None
        if (names := archives.members(self.path)) is None:
            return None
        if self.parts:
            wanted = self.parts[0]
            fitting = [name for name in names if name.endswith(f"/{wanted}")]
            if wanted in names or len(fitting) == 1:
                member = wanted if wanted in names else fitting[0]
                return [replace(self, member=member, parts=self.parts[1:])]
            if len(names) != 1 or "." in wanted:
                raise unknown(f"file in {self}", wanted, names)
        return [replace(self, member=name) for name in names]

    def unzipped(self) -> "File":
        if (found := self.members()) is None:
            return self
        if not found:
            raise InputError(f"{self} holds no data file")
        if len(found) > 1:
            names = ", ".join(str(each.member) for each in found[:8])
            raise InputError(f"{self} holds {len(found)} files ({names}); name one: {found[0]}")
        return found[0]

    def open(self) -> AbstractContextManager[io.BufferedReader]:
        return archives.unpacked(self.path, self.member, self.reading)

    @cached_property
    def head(self) -> bytes:
        with self.open() as stream:
            return stream.read(4096)

    @cached_property
    def encoding(self) -> str:
        """A named one is for the files that need it, as a corpus may have UTF-8 ones too."""
        if marked := text.marked_encoding(self.head):
            return marked
        named = self.reading.encoding
        if not named and (declared := DECLARED_ENCODING.match(self.head)):
            with suppress(ValueError):
                named = Reading(encoding=declared[1].decode()).encoding
        with self.open() as stream:
            return named if named and not text.proves_utf8(stream, named) else "utf-8"

    def blocks(self) -> Iterator[str]:
        with self.open() as stream:
            if self.is_pipe:
                yield from stream_blocks(stream, str(self), self.reading)
            else:
                yield from text.decode_blocks(stream, self.encoding, str(self), self.reading)

    def lines(self) -> Iterator[str]:
        return text.split_lines(self.blocks(), str(self), self.reading)


def stream_blocks(stream: io.BufferedReader, name: str, reading: Reading) -> Iterator[str]:
    encoding = text.marked_encoding(stream.peek(4)) or reading.encoding or "utf-8"
    return text.decode_blocks(stream, encoding, name, reading)
