"""`generate`."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from ablatory.config.overrides import parse_override
from ablatory.engine.store import Store
from ablatory.errors import InputError
from ablatory.files import Paths, listed
from ablatory.notices import say
from ablatory.recipes.seq2seq.composer import Seq2SeqComposer
from ablatory.recipes.seq2seq.loading import LoadedRun
from ablatory.recipes.seq2seq.stored import find_trained
from ablatory.text.lines import decode_lines
from ablatory.text.points.lines import parse_points
from ablatory.text.reading.inputs import read_side
from ablatory.text.settings import POINT_TASKS, ReadFlags

LINES_AT_ONCE = 2000


def generate(
    run: str | Path,
    *overrides: str,
    lines: Iterable[str] | None = None,
    file: str | Path | None = None,
    read: str | Sequence[str] = (),
    config_dir: Paths = (),
    nbest: int | None = None,
) -> list[Any]:
    """Return an output for each of `lines`, or for each source in `file`, from a trained run.

    With `nbest`, each is a list of up to that many candidates, each with its `text` and `score`.
    """
    if isinstance(lines, str):
        raise InputError("`lines` should be a list of sentences, not one string")
    if file is not None and lines is None:
        lines = sources_in(file, run, read)
    elif file is not None or lines is None:
        raise InputError("give either `lines` or `file`")
    return list(stream(run, overrides, lines, config_dir, nbest=nbest))


def sources_in(file: str | Path, run: str | Path, read: str | Sequence[str]) -> Iterator[str]:
    """Read sources from a file, or standard input for `-`. A table's column is `data.source`."""
    reading = ReadFlags.parse(read)
    if file == "-":
        return decode_lines(sys.stdin.buffer, "standard input", reading)
    return read_side(file, "source", find_trained(run, Store()).config.data.source, reading)


def stream(
    run: str | Path,
    overrides: Sequence[str],
    lines: Iterable[str],
    config_dir: Paths = (),
    at_once: int = LINES_AT_ONCE,
    nbest: int | None = None,
) -> Iterator[Any]:
    if nbest is not None and nbest < 1:
        raise InputError(f"--nbest {nbest} asks for no candidate; give 1 or more")
    parsed, composer = list(map(parse_override, overrides)), Seq2SeqComposer(listed(config_dir))
    loaded = LoadedRun.with_overrides(find_trained(run, Store()), parsed, composer)
    translator = loaded.translator
    loaded.use_threads()
    is_points = loaded.config.data.task in POINT_TASKS
    remaining = _checked_points(lines, translator.max_length) if is_points else iter(lines)
    while chunk := list(islice(remaining, at_once)):
        if cut := translator.count_too_long(chunk):
            say(f"{cut} lines were cut to the run's data.max_length={translator.max_length} tokens")
        yield from translator.candidates(chunk, nbest) if nbest else translator(chunk)


def _checked_points(lines: Iterable[str], most: int) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        try:
            if (count := len(parse_points(line))) > most:
                raise InputError(f"its {count} points exceed the run's data.max_length={most}")
        except InputError as error:
            raise InputError(f"the input, line {number}: {error}") from None
        yield line
