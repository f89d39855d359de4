"""What every format is read as."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

from ablatory.config.reading import Reading
from ablatory.corpora.languages import is_major, language_of
from ablatory.errors import InputError
from ablatory.files import Json

Cell = str | list[str] | None
"""None where a record lacks the column."""
Row = tuple[int | str, Sequence[Cell]]
"""With its number in the file, or the id by which files of one test set are matched."""
Dropped = Counter[str]
Role = Literal["source", "target", "output"]

SAMPLE = 200  # rows
ROLE_NAMES: dict[Role, str] = {
    "source": "source src input original article document abstract question prompt 原文",
    "target": "target tgt trg ref reference translation translated output summary highlights "
    "answer response gold 译文",
    "output": "hyp hypothesis prediction pred candidate",
}
SPLIT_NAMES = {
    "train": ("train", "training"),
    "valid": ("validation", "valid", "dev", "val"),
    "test": ("test",),
}
ROLES = {
    name + plural: role
    for role, names in ROLE_NAMES.items()
    for name in names.split()
    for plural in ("", "s")
}
FILLER = re.compile("(text|txt|string|sentence|sent|segment|seg|content)s?$")
WORDS = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])|\d+")
NUMBERING = re.compile(r"([ _.-]?\d+|[ _.-][a-z])$")


@dataclass(frozen=True)
class Column:
    name: str | None = None
    language: str | None = None
    role: Role | None = None
    family: str | None = None
    """Shared by several references, as `ref` is by `ref1` and `ref2`."""

    @classmethod
    def called(cls, name: str) -> "Column":
        """What a name such as `translation.de`, `sourceString` or `English text` says."""
        family = NUMBERING.sub("", name.casefold())
        own = name[: len(family)].rpartition(".")[2]
        if len(own) > 40 or not re.fullmatch(r"[\w ()-]+", own):
            return cls(name)
        words = [x for word in WORDS.findall(own) if (x := FILLER.sub("", word.casefold()))]
        roles = [ROLES[word] for word in words if word in ROLES]
        others = [word for word in words if word not in ROLES]
        is_one_name = len(others) == 1 or (others and " " not in own)  # `de_AT`, but not `It is`
        language = language_of(own) or language_of("-".join(others)) if is_one_name else None
        if others and (not language or language == "id" != own):  # `source_url`, `source_id`
            return cls(name)
        return cls(name, language, roles[0] if roles else None, family)

    @property
    def is_known(self) -> bool:
        """Whether its name is one that corpora give a column of text."""
        return is_major(self.language) if self.language else self.role is not None


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[Column]
    read: Callable[[Dropped], Iterator[Row]]
    """It counts the rows that it leaves out."""
    how: Json
    """The format, and all else that the reader chose."""
    unit: str = "line"
    sparse: bool = False
    """Whether a record may lack a language, as those of a translation memory do."""
    keyed: bool = False

    @cached_property
    def sample(self) -> list[Sequence[Cell]]:
        return [cells for _, cells in islice(self.read(Counter()), SAMPLE)]

    def label(self, index: int) -> str:
        return self.columns[index].name or str(index + 1)


def bad_row(fault: str, reading: Reading, dropped: Dropped) -> None:
    """Refuse a row, or count it if the user has chosen to do without such rows."""
    if not reading.skip_bad_rows:
        raise InputError(f"{fault}; mend it, or set {reading.key('skip_bad_rows')}=true")
    dropped["malformed"] += 1
