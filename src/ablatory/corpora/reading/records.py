"""Records with named fields, nested or not, as a table."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from ablatory.config.reading import Reading
from ablatory.corpora.reading.table import SAMPLE, Cell, Column, Dropped, Row, Table
from ablatory.corpora.reading.text import checked
from ablatory.errors import InputError
from ablatory.files import Json

Records = Callable[[Dropped], Iterator[tuple[int, Any]]]

MOST_COLUMNS = 2000
LONGEST_MEAN_WORD = 9  # a Chinese sentence has no spaces either


def records_table(name: str, records: Records, how: Json, reading: Reading, unit: str) -> Table:
    """The first records say which columns there are."""

    def flat(dropped: Dropped) -> Iterator[tuple[int, dict[str, Cell]]]:
        for number, record in records(dropped):
            where = f"{name}, {unit} {number}"
            if isinstance(record, dict):
                yield number, dict(_fields(record, "", where, reading))
            elif isinstance(record, list):
                yield number, {str(at): _cell(x, where, reading) for at, x in enumerate(record, 1)}
            else:
                yield number, {"1": _cell(record, where, reading)}

    sample = [fields for _, fields in islice(flat(Counter()), SAMPLE)]
    sample.sort(key=len, reverse=True)  # the fullest give the order
    keys = list(dict.fromkeys(key for fields in sample for key in fields))
    if len(keys) > MOST_COLUMNS:
        raise InputError(f"{name} has {len(keys)} different fields; it is no list of like records")
    of_words = [key for key in keys if _are_words([fields.get(key) for fields in sample])]

    def read(dropped: Dropped) -> Iterator[Row]:
        for number, fields in flat(dropped):
            for key in fields.keys() - keys:
                if fields[key] and Column.called(key).role == "target":
                    raise InputError(
                        f"{name}, {unit} {number} has '{key}', which the first {SAMPLE} lack; "
                        "give the first one that field too, if only as an empty text"
                    )
            if fields:
                fields |= {x: " ".join(y) for x in of_words if isinstance(y := fields.get(x), list)}
                yield number, [fields.get(key) for key in keys]

    columns = [Column() if key.isdecimal() else Column.called(key) for key in keys]
    return Table(name, columns, read, how, unit)


def _are_words(cells: list[Cell]) -> bool:
    """Whether each list is one sentence in tokens, rather than several sentences."""
    lists = [cell for cell in cells if isinstance(cell, list)]
    items = [item for cell in lists for item in cell]
    is_short = sum(map(len, items)) < LONGEST_MEAN_WORD * len(items)
    return len(items) > 3 * len(lists) and is_short and not any(" " in item for item in items)


def _fields(record: Json, above: str, where: str, reading: Reading) -> Iterator[tuple[str, Cell]]:
    for key, value in record.items():
        name = above + _text(key, where, reading)
        if isinstance(value, dict):
            yield from _fields(value, f"{name}.", where, reading)
        else:
            yield name, _cell(value, where, reading)


def _cell(value: Any, where: str, reading: Reading) -> Cell:
    if not isinstance(value, list):
        return _text(value, where, reading)
    is_flat = not any(isinstance(item, dict | list) for item in value)
    return [_text(item, where, reading) for item in value] if is_flat else None


def _text(value: Any, where: str, reading: Reading) -> str:
    if value is None or value != value or isinstance(value, dict | bytes):  # NaN is pandas's null
        return ""
    return checked(str(value).lower() if isinstance(value, bool) else str(value), where, reading)
