"""The sides of a corpus or of a test, each a file's chosen columns, read side by side."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.text.reading.columns import Columns, Wanted
from ablatory.text.reading.file import File
from ablatory.text.reading.formats import open_table
from ablatory.text.reading.table import Cell, Dropped, Role, Table
from ablatory.text.settings import Reading

Texts = list[str]
"""A sentence, and any further references beside it."""


@dataclass
class Side:
    table: Table
    role: Role
    columns: list[int]
    line_break: str = " "
    """What stands for a line break within a cell."""
    is_further: bool = False
    """Whether it holds further references, which any row may lack."""
    is_named: bool = False

    @classmethod
    def of(
        cls,
        file: File,
        role: Role,
        language: Wanted = None,
        split: str | None = None,
        line_break: str = " ",
        is_further: bool = False,
    ) -> "Side":
        typed = [language] if isinstance(language, str) else []
        table, named = open_table(file, typed, split, both_sides=False)
        columns = Columns(table, one_side=True).side(role, named, language, is_further)
        if role == "output" and _lists_candidates(table, columns[0]):
            raise InputError(
                f"{table.name} lists several candidates in {table.label(columns[0])}; keep one "
                "in each record, or join them if they are one output's sentences"
            )
        return cls(table, role, columns, line_break, is_further, named is not None)

    def __str__(self) -> str:
        return self.table.name

    @property
    def is_plain(self) -> bool:
        return bool(self.table.how["format"] == "text")

    @property
    def language(self) -> str | None:
        return self.table.columns[self.columns[0]].language

    @property
    def how(self) -> Json:
        labels = None if self.is_plain else {self.role: list(map(self.table.label, self.columns))}
        return {"file": str(self), **self.table.how, "columns": labels}

    def rows(self, dropped: Dropped) -> Iterator[tuple[int | str, Texts | None]]:
        """Yield each row's key and texts, or None for a segment that has only other versions."""
        for key, cells in self.table.read(dropped):
            texts = self.texts_in(cells)
            if texts is None and not (self.table.is_sparse or self.is_further):
                raise InputError(self.lacking(key))
            yield key, texts

    def texts_in(self, cells: Sequence[Cell]) -> Texts | None:
        """Return a row's references, without empty ones, or its sentences as one text."""
        if len(self.columns) == 1 and type(cell := cells[self.columns[0]]) is str:
            return [cell.replace("\n", self.line_break)]
        if not (own := [cell for at in self.columns if (cell := cells[at]) is not None]):
            return None
        texts = chain.from_iterable([cell] if isinstance(cell, str) else cell for cell in own)
        present = [text.replace("\n", self.line_break) for text in texts if text] or [""]
        are_sentences = self.table.columns[self.columns[0]].name.lower() == "highlights"
        return (
            present
            if self.role == "target" and not are_sentences
            else [self.line_break.join(present)]
        )

    def lacking(self, key: int | str) -> str:
        column = self.table.label(self.columns[0])
        return f"{self}, {self.table.unit} {key} has nothing for column {column}"


def _lists_candidates(table: Table, column: int) -> bool:
    """Tell alternatives from sentences, by a name in the plural or by their sharing most words."""
    lists = [x for row in table.sample if isinstance(x := row[column], list) and len(x) > 1]
    pairs = [[set(text.lower().split()) for text in each[:2]] for each in lists]
    alike = sum(2 * len(x & y) > min(len(x), len(y)) for x, y in pairs)
    is_plural = re.search("(ions|dates|theses|hyps|preds|puts|beams)$", table.label(column).lower())
    return bool(lists) and (bool(is_plural) or 2 * alike > len(lists))


def together(references: Sequence[Texts | None]) -> Texts | None:
    """Join what several files have for one source. A blank line is no reference."""
    texts = [text.strip() for each in references for text in each or []]
    return (list(filter(None, texts)) or [""]) if texts else None


def side_by_side(sides: Sequence[Side], reading: Reading) -> Iterator[Sequence[Texts | None]]:
    """Match segments that have ids by them, and all else by its place in the file."""
    if any(side.table.unit != "segment" for side in sides):
        return _by_place(sides, reading)
    first, *others = (dict(side.rows(Counter())) for side in sides)
    for side, other in zip(sides[1:], others, strict=True):
        if odd := [key for key in first | other if (key in first) != (key in other)]:
            raise InputError(
                f"{sides[0]} has {len(first)} segments and {side} has {len(other)}, and only one "
                f"of them has segment {odd[0]}"
            )
    return ([texts, *(other[key] for other in others)] for key, texts in first.items())


def _by_place(sides: Sequence[Side], reading: Reading) -> Iterator[Sequence[Texts | None]]:
    ended: Texts = []
    skipped: Dropped = Counter()
    # In files of one length, a blank line holds a place.
    skips = reading.skip_blank_lines and _unequal(sides, reading)
    texts = (_texts(side, skipped, bool(skips) and side.is_plain) for side in sides)
    for row in zip_longest(*texts, fillvalue=ended):
        if skipped:
            names = " or ".join(map(str, sides))
            raise InputError(f"leaving a bad row out of {names} would shift the rest; mend it")
        if ended not in row:
            yield row
        elif any(map(_is_filled, row)):  # blank lines at the very end shift nothing
            raise InputError(f"the files differ in length: {_unequal(sides, reading)}")


def _texts(side: Side, dropped: Dropped, skip_blank: bool) -> Iterator[Texts | None]:
    return (texts for _, texts in side.rows(dropped) if not skip_blank or _is_filled(texts))


def _is_filled(texts: Texts | None) -> bool:
    return bool(texts and texts[0].strip())


def _unequal(sides: Sequence[Side], reading: Reading) -> str | None:
    """Name two files whose lengths differ by more than blank lines at the end."""
    filled = [bytes(map(_is_filled, _texts(side, Counter(), False))) for side in sides]
    if max(len(each.rstrip(b"\0")) for each in filled) <= min(map(len, filled)):
        return None
    other = next(at for at, each in enumerate(filled) if len(each) != len(filled[0]))
    found = f"{sides[0]} has {len(filled[0])} lines, and {sides[other]} has {len(filled[other])}"
    if sum(filled[0]) == sum(filled[other]) and sides[0].is_plain and sides[other].is_plain:
        found += (
            f"; both have {sum(filled[0])} that are not blank, so if the blank ones are strays, "
            f"set {reading.key('skip_blank_lines')}=true"
        )
    return found
