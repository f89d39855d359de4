"""Plain lines, for text that is no corpus or whose form is known."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ablatory.config.reading import Reading
from ablatory.corpora.reading.file import File, stream_blocks
from ablatory.corpora.reading.text import split_lines

USUAL = Reading()


def read_lines(path: Path, reading: Reading = USUAL) -> Iterator[str]:
    yield from File(path, reading).unzipped().lines()


def decode_lines(stream: IO[bytes], name: str, reading: Reading = USUAL) -> Iterator[str]:
    buffered: io.BufferedReader = io.BufferedReader(stream)  # type: ignore[arg-type]
    try:
        yield from split_lines(stream_blocks(buffered, name, reading), name, reading)
    finally:
        if not stream.closed:
            buffered.detach()  # the stream is its owner's to close
