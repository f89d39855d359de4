"""What every format is read as, and what a column's name says."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.text.languages import is_major, language_of
from ablatory.text.settings import Reading

Cell = str | list[str] | None
"""None where a record lacks the column. A text may hold line breaks."""
Row = tuple[int | str, Sequence[Cell]]
"""With its number in the file, or the id by which files of one test set are matched."""
Dropped = Counter[str]
Role = Literal["source", "target", "output", "answer"]
"""An `answer` has a name that corpora give their targets, and systems their outputs."""

SAMPLE = 200  # rows
ROLE_NAMES: dict[Role, str] = {  # in a name with several of these words, the earlier role counts
    "output": "hyp hypo hypothesis hypotheses pred predict predicted prediction candidate gen "
    "generated generation decoded sys system model machine",
    "source": "source src input original article document abstract question prompt 原文",
    "target": "target tgt trg ref reference gold golden ground truth groundtruth true expected "
    "actual human label highlights 参考译文",
    "answer": "output translation translated summary summaries answer response completion 译文",
}
ROLES = {x + s: role for role, xs in ROLE_NAMES.items() for x in xs.split() for s in ("", "s")}
FILLER = re.compile("(text|txt|string|str|sentence|sent|segment|seg|content|word)s?$")
WORDS = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])|\d+")
NUMBERING = re.compile(r"([ _.-]?\d+|[ _.-][a-z])$")


@dataclass(frozen=True)
class Column:
    name: str = ""
    language: str | None = None
    role: Role | None = None
    family: str | None = None
    """Shared by several references, as `ref` is by `ref1` and `ref2`."""

    @classmethod
    def called(cls, name: str) -> "Column":
        """Read a name such as `translation.de`, `sourceString` or `generated_summary`."""
        family = NUMBERING.sub("", (name := name.replace("\n", " ")).casefold())
        own = name[: len(family)].rpartition(".")[2]
        if len(own) > 40 or not re.fullmatch(r"[\w ()/-]+", own):
            return cls(name)
        words = [x for word in WORDS.findall(own) if (x := FILLER.sub("", word.casefold()))]
        role = next((x for x in ROLE_NAMES if x in map(ROLES.get, words)), None)
        others = [word for word in words if word not in ROLES]
        if others == ["mt"] and role == "answer":  # `mt_output` is not in Maltese
            return cls(name, None, "output", family)
        is_one_name = len(others) == 1 or (others and " " not in own)  # `de_AT`, but not `It is`
        language = language_of(own) or language_of("-".join(others)) if is_one_name else None
        if others and (not language or language == "id" != own):  # `source_url`, `source_id`
            return cls(name)
        return cls(name, language, role, family)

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
    unit: Literal["line", "row", "record", "sentence", "unit", "segment"] = "line"

    @property
    def is_sparse(self) -> bool:
        """Whether a row may lack a language, as in a translation memory or one of WMT's sets."""
        return self.unit in ("unit", "segment")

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
