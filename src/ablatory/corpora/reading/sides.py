"""One side of a corpus, or one system's outputs, from a file of any format."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from ablatory.corpora.reading.columns import Columns, Wanted
from ablatory.corpora.reading.file import File
from ablatory.corpora.reading.formats import format_of, open_table
from ablatory.corpora.reading.table import Cell, Dropped, Role, Table
from ablatory.errors import InputError
from ablatory.files import Json

Texts = list[str]
"""A sentence, and any further references beside it."""


class Side:
    def __init__(self, file: File, role: Role, language: Wanted, split: str | None = None) -> None:
        self.file, self.role = file.unzipped(), role
        self.table: Table | None = None
        self.columns: list[int] = []
        if (kind := format_of(self.file, both_sides=False)) != "text":
            wanted = [language] if isinstance(language, str) else []
            self.table, named = open_table(self.file, kind, wanted, split)
            self.columns = Columns(self.table).side(role, named, language)

    def __str__(self) -> str:
        return self.table.name if self.table else str(self.file)

    @property
    def how(self) -> Json:
        if not self.table:
            encoding = None if self.file.is_pipe else self.file.encoding
            return {"file": str(self), "format": "text", "encoding": encoding, "columns": None}
        labels = list(map(self.table.label, self.columns))
        return {"file": str(self), **self.table.how, "columns": {self.role: labels}}

    def texts(self, dropped: Dropped, skip_blank: bool = False) -> Iterator[Texts | None]:
        """None for a segment that has other versions, but not this one."""
        if self.table:
            return (texts for _, texts in self.by_key(dropped))
        lines = self.file.lines()
        return ([x] for x in (filter(str.strip, lines) if skip_blank else lines))

    def by_key(self, dropped: Dropped) -> Iterator[tuple[int | str, Texts | None]]:
        assert self.table is not None
        for key, cells in self.table.read(dropped):
            texts = gathered([cells[at] for at in self.columns], self.role)
            if texts is None and not self.table.sparse:
                raise InputError(lacking(self.table, key, self.columns[0]))
            yield key, texts


def gathered(cells: Sequence[Cell], role: Role) -> Texts | None:
    """A list is several references, or one source's sentences. An empty text is no reference."""
    if len(cells) == 1 and type(cells[0]) is str:
        return [cells[0]]
    if all(cell is None for cell in cells):
        return None
    texts = [text for cell in cells for text in ([cell] if isinstance(cell, str) else cell or [])]
    present = list(filter(None, texts)) or [""]
    return present if role == "target" else [" ".join(present)]


def lacking(table: Table, key: int | str, column: int) -> str:
    return f"{table.name}, {table.unit} {key} has nothing for column {table.label(column)}"


def side_by_side(sides: Sequence[Side], dropped: Dropped) -> Iterator[list[Texts | None]]:
    """Segments that have ids are matched by them, and all else by its place in the file."""
    if all(side.table and side.table.keyed for side in sides):
        return _by_id(sides, dropped)
    return _by_place(sides, dropped)


def _by_id(sides: Sequence[Side], dropped: Dropped) -> Iterator[list[Texts | None]]:
    first, *others = (dict(side.by_key(dropped)) for side in sides)
    for side, other in zip(sides[1:], others, strict=True):
        if odd := [key for key in first | other if (key in first) != (key in other)]:
            raise InputError(
                f"{sides[0]} has {len(first)} segments and {side} has {len(other)}, and only one "
                f"of them has segment {odd[0]}"
            )
    return ([texts, *(other[key] for other in others)] for key, texts in first.items())


def _by_place(sides: Sequence[Side], dropped: Dropped) -> Iterator[list[Texts | None]]:
    ended: Texts = []
    skipped: Dropped = Counter()
    skip_blank = sides[0].file.reading.skip_blank_lines and _differ_in_length(sides)
    rows = zip_longest(*(side.texts(skipped, skip_blank) for side in sides), fillvalue=ended)
    for matched, row in enumerate(rows):
        if skipped and len(sides) > 1:
            raise InputError(
                f"leaving a bad row out of {' or '.join(map(str, sides))} would shift one against "
                "the other; mend it instead"
            )
        if ended not in row:
            yield list(row)
            continue
        # Blank lines at the very end shift nothing.
        counts, has_text = [matched] * len(sides), False
        for rest in chain([row], rows):
            counts = [count + (x != ended) for count, x in zip(counts, rest, strict=True)]
            has_text = has_text or any(x and x[0].strip() for x in rest)
        if has_text:
            raise _unequal(sides, counts)
    dropped.update(skipped)


def _differ_in_length(sides: Sequence[Side]) -> bool:
    """In files of one length, a blank line holds a place; without it the rest would shift."""
    if any(side.file.is_pipe for side in sides):
        return False
    extents = []  # the last line with text, and the last of all
    for side in sides:
        filled = total = 0
        for total, texts in enumerate(side.texts(Counter()), 1):
            filled = total if texts and texts[0].strip() else filled
        extents.append((filled, total))
    return max(filled for filled, _ in extents) > min(total for _, total in extents)


def _unequal(sides: Sequence[Side], counts: list[int]) -> InputError:
    other = next(at for at, count in enumerate(counts) if count != counts[0])
    pair = [sides[0], sides[other]]
    message = f"{pair[0]} has {counts[0]} lines, and {pair[1]} has {counts[other]}"
    if not any(side.table or side.file.is_pipe for side in pair):
        filled = [sum(bool(line.strip()) for line in side.file.lines()) for side in pair]
        if filled[0] == filled[1]:
            message += (
                f"; both have {filled[0]} that are not blank, so if the blank ones are strays, set "
                f"{pair[0].file.reading.key('skip_blank_lines')}=true"
            )
    return InputError(f"the files differ in length: {message}")
