"""The published format: `x1 y1 … xn yn output i1 i2 …`, with points numbered from 1."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ablatory.errors import InputError
from ablatory.text.lines import read_lines
from ablatory.text.settings import Reading

Points = NDArray[np.float64]  # (points, 2)


def parse_points(text: str) -> Points:
    try:
        numbers = np.array(text.partition("output")[0].split(), dtype=float)
    except ValueError as error:
        raise InputError(f"a coordinate is not a number ({error})") from None
    if len(numbers) % 2 or not np.isfinite(numbers).all():
        raise InputError(f"its {len(numbers)} coordinates are not pairs of finite numbers")
    return numbers.reshape(-1, 2)


def parse_numbers(text: str, count: int) -> list[int] | None:
    """From 0, or None if a word is not the number of one of `count` points."""
    words = text.split()
    if all(word.isdecimal() and 1 <= int(word) <= count for word in words):
        return [int(word) - 1 for word in words]
    return None


def read_instances(
    file: Path, task: str, limit: int, reading: Reading
) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_lines(file, reading), 1):
        if line.strip():
            source, _, target = (" ".join(part.split()) for part in line.partition("output"))
            try:
                _check(len(parse_points(source)), target, task, limit)
            except InputError as error:
                raise InputError(f"{file}, line {number}: {error}") from None
            yield source, target


def _check(count: int, target: str, task: str, limit: int) -> None:
    if count < 3 or not target:
        raise InputError("expected three or more points, then `output` and the answer")
    if (numbers := parse_numbers(target, count)) is None:
        raise InputError(f"the answer must be numbers of points, from 1 to {count}")
    if (needed := max(count, len(numbers))) > limit:
        raise InputError(f"it needs data.max_length={needed} or more")
    if task == "delaunay" and len(numbers) % 3:
        raise InputError("the answer is not a list of triangles")
    if task != "delaunay" and numbers[0] != numbers[-1]:
        raise InputError("the answer must end at the point where it starts")
    if task == "tsp" and sorted(numbers[:-1]) != list(range(count)):
        raise InputError("the tour must visit every city once")
