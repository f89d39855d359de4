"""JSON Lines, and JSON. A file of lines, or one list of records, is read as a stream."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from typing import Any

from ablatory.config.reading import Reading
from ablatory.corpora.reading.file import File
from ablatory.corpora.reading.records import records_table
from ablatory.corpora.reading.table import Column, Dropped, Table, bad_row
from ablatory.errors import InputError

DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
"""A sentence that reads 1.50 stays 1.50."""
NEXT = re.compile(r"\S")


def json_table(file: File) -> Table:
    by_line = _has_a_value_a_line(file)
    records = _lines if by_line else _document
    how = {"format": "jsonl" if by_line else "json", "encoding": file.encoding}
    unit = "line" if by_line else "record"
    return records_table(str(file), lambda dropped: records(file, dropped), how, file.reading, unit)


def _has_a_value_a_line(file: File) -> bool:
    head = ""
    for block in file.blocks():
        head = (head + block).lstrip()
        first, _, rest = head.partition("\n")
        if rest.strip() or len(first) > file.reading.limits.line_length:
            with suppress(ValueError, RecursionError):
                DECODER.decode(first)
                return bool(rest.strip())
            break
    return file.suffix in (".jsonl", ".ndjson") and not re.match(r"[\[{]\s*\n|\[\s*{", head)


def _lines(file: File, dropped: Dropped) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            where = f"{file}, line {number}"
            try:
                yield number, _decoded(line.strip(), 0, where, file.reading, whole=True)[0]
            except json.JSONDecodeError as error:
                fault = f"{where} is not JSON ({error.msg}: column {error.colno})"
                bad_row(fault, file.reading, dropped)


def _decoded(text: str, at: int, where: str, reading: Reading, whole: bool) -> tuple[Any, int]:
    """The value that starts there, and where it ends."""
    try:
        value, end = (DECODER.decode(text), len(text)) if whole else DECODER.raw_decode(text, at)
        limit = reading.limits.json_depth
        if text.count("[", at, end) + text.count("{", at, end) <= limit or _depth(value) <= limit:
            return value, end
    except RecursionError:
        pass
    raise InputError(f"{where} is nested too deeply; {reading.past('json_depth')}")


def _depth(value: Any) -> int:
    level, depth = [value], 0
    while containers := [each for each in level if isinstance(each, dict | list)]:
        level = [
            x for each in containers for x in (each.values() if isinstance(each, dict) else each)
        ]
        depth += 1
    return depth


def _document(file: File, _: Dropped) -> Iterator[tuple[int, Any]]:
    scanner = _Scanner(file)
    if scanner.take("["):
        records = scanner.items()
    else:
        records = chain.from_iterable(_within(value, str(file)) for value in scanner.values())
    return zip(count(1), records)


def _within(value: Any, name: str) -> Iterator[Any]:
    """The records of an object: a list that it wraps, its columns, its values, or itself."""
    if not isinstance(value, dict):
        return iter([value])
    lists = {key: x for key, x in value.items() if isinstance(x, list)}
    wrapped = [key for key, x in lists.items() if x and isinstance(x[0], dict | list)]
    if len(wrapped) > 1:
        raise InputError(f"{name} has several lists ({', '.join(wrapped)}); give each its own file")
    if wrapped:
        rows, names = lists[wrapped[0]], lists.get("columns", [])  # as pandas's orient="split"
        if all(isinstance(row, list) and len(row) == len(names) for row in rows):
            return (dict(zip(map(str, names), row, strict=True)) for row in rows)
        return iter(rows)
    rest = {key: x for key, x in value.items() if key not in lists}
    inner = [x for x in rest.values() if isinstance(x, dict) and _holds_columns(x)]
    if len(inner) == 1 and not lists:
        return _within(inner[0], name)
    if len(lists) > 1 and not any(Column.called(key).is_known for key in rest):
        if len(lengths := {len(x) for x in lists.values()}) > 1:
            raise InputError(f"{name} has columns of different lengths: {sorted(lengths)}")
        return (dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True))
    if len(value) > 1 and all(isinstance(x, dict) for x in value.values()):
        numbers = dict.fromkeys(key for x in value.values() for key in x)
        if not all(map(str.isdecimal, numbers)):
            return iter(value.values())
        return ({key: x[row] for key, x in value.items() if row in x} for row in numbers)
    return iter([value])


def _holds_columns(value: dict[str, Any]) -> bool:
    return len(value) > 1 and all(isinstance(x, list) for x in value.values())


class _Scanner:
    """Hands `json` one value at a time, and keeps no more text than that needs."""

    def __init__(self, file: File) -> None:
        self._file, self._blocks = file, file.blocks()
        self._text, self._at, self._lines_before = "", 0, 0

    def values(self) -> Iterator[Any]:
        """One after the other, as `jq` writes them."""
        while self.peek():
            yield self.value(bounded=False)

    def items(self) -> Iterator[Any]:
        """Of the list that has just begun, which must be all that the file holds."""
        while not self.take("]"):
            yield self.value(bounded=True)
            if not self.take(",") and self.peek() != "]":
                raise self._fault("Expecting ',' or ']'", self._at)
        if self.peek():
            raise self._fault("Extra data", self._at)

    def peek(self) -> str:
        """The next character that is no space, or nothing at the end."""
        while not (found := NEXT.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_on():
                return ""
        self._at = found.start()
        return found[0]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def value(self, bounded: bool) -> Any:
        self.peek()
        reading = self._file.reading
        while True:
            try:
                value, end = _decoded(self._text, self._at, str(self._file), reading, whole=False)
            except json.JSONDecodeError as error:
                cut_short = error.pos > len(self._text) - 12 or "Unterminated" in error.msg
                fault = self._fault(error.msg, error.pos)
                if (
                    cut_short
                    and bounded
                    and len(self._text) - self._at > reading.limits.line_length
                ):
                    raise InputError(
                        f"{self._file} has too long a record; {reading.past('line_length')}"
                    ) from None
                if not cut_short or not self._read_on():
                    raise fault from None
            else:
                if end < len(self._text) - 2 or not self._read_on():  # a number may go on
                    self._at = end
                    return value

    def _read_on(self) -> bool:
        """At least doubles what is in hand, so that trying again stays linear."""
        more, wanted = [], len(self._text) - self._at
        for block in self._blocks:
            more.append(block)
            if (wanted := wanted - len(block)) < 0:
                break
        if not any(more):
            return False
        self._lines_before += self._text.count("\n", 0, self._at)
        self._text, self._at = "".join([self._text[self._at :], *more]), 0
        return True

    def _fault(self, reason: str, at: int) -> InputError:
        line = self._lines_before + self._text.count("\n", 0, at) + 1
        return InputError(f"{self._file}, line {line} is not JSON: {reason.removesuffix(' at')}")
