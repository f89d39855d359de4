"""Plain lines, for text that is no corpus or whose form is known."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from ablatory.text.reading.file import File
from ablatory.text.reading.text import BLOCK, decode, split_lines
from ablatory.text.settings import Reading

USUAL = Reading()


def read_lines(path: Path, reading: Reading = USUAL) -> Iterator[str]:
    yield from File(path, reading).unzipped().lines()


def decode_lines(stream: IO[bytes], name: str, reading: Reading = USUAL) -> Iterator[str]:
    """Yield each line as it arrives, so that one typed at a terminal is answered at once."""
    chunks = iter(partial(stream.readline, BLOCK), b"")
    return split_lines(decode(chunks, name, reading), name, reading)
