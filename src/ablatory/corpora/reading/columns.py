"""Which of a table's columns hold the text: by position, name, language, role, or what is left."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ablatory.corpora.languages import language_of, same_language
from ablatory.corpora.reading.table import ROLES, Column, Role, Table
from ablatory.errors import InputError, unknown

Wanted = str | int | None

IDENTIFIER = re.compile(r"[\w.:/#+-]*\d[\w.:/#+-]*|[\d\s.,:/%+-]+|https?://\S+", re.ASCII)
LANGUAGE_COLUMN = re.compile(r"(source|src|target|tgt|trg)[ _.-]?lang(uage)?", re.IGNORECASE)
MISLEADING = ("id", "no", "nr", "source")
"""Seldom a language's code, and often a pair's number or where it is from."""
SYSTEM_NAMES = ("output", "outputs", "translation", "mt", "system")


class Columns:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.notes: list[str] = []
        self._columns = _with_stated_languages(table)
        everything = range(len(table.columns))
        self._texts = list(filter(self._is_text, everything)) if len(everything) > 2 else []
        if len(self._texts) < 2:
            self._texts = list(everything)

    def pair(self, source: Wanted, target: Wanted, references: Sequence[Wanted]) -> list[int]:
        """The source's column, then those of the references."""
        further = [at for each in references for at in self.named(each, "target", required=True)]
        sources = self.named(source, "source")
        targets = self.named(target, "target", taken=sources)
        if not sources and not targets:
            sources = self._with_role("source", further)
            targets = self._with_role("target", further)
            if not targets and (not sources or len(self._with_language(sources)) > 1):
                # Beside two languages, `source` says where a pair is from.
                sources = self._left(2, further, source, "source")[:1]
        sources = sources or self._other("source", targets, further, source)
        targets = targets or self._other("target", sources, further, target)
        self._check(sources, source, "source")
        self._check(targets, target, "target")
        if sources[0] in targets:
            raise InputError(f"the source and the target are one column of {self.table.name}")
        return list(dict.fromkeys([*sources, *targets, *further]))

    def side(self, role: Role, named: str | None, language: Wanted) -> list[int]:
        """In a file that stands for one side."""
        if named is not None:
            found = self.named(int(named) if named.isdecimal() else named, role, required=True)
        elif len(self._columns) == 1:
            found = [0]
        elif role == "output":
            found = self._with_role(role, ()) or [
                at for at, x in enumerate(self._columns) if (x.name or "").lower() in SYSTEM_NAMES
            ]
            found = found or self._stand_in_for_outputs(language)
        else:
            found = []
            with suppress(InputError):  # it may be a column of another of the corpus's files
                found = self.named(language, role)
            found = found or self._with_role(role, ())
            texts = list(filter(self._is_text, range(len(self._columns))))
            found = found or (texts if len(texts) == 1 else self._by_order(role))
        self._check(found, None if named else language, role, one_side=True)
        return found

    def named(
        self, wanted: Wanted, role: Role, taken: Sequence[int] = (), required: bool = False
    ) -> list[int]:
        """Nothing, for a language that no column is known to be in."""
        if wanted is None:
            return []
        if isinstance(wanted, int):
            if not 0 < wanted <= len(self._columns):
                raise InputError(f"{self.table.name} has no column {wanted}; {self._listing()}")
            return [wanted - 1]
        name, language = wanted.strip().casefold(), language_of(wanted)
        free = [(at, x) for at, x in enumerate(self._columns) if at not in taken]
        ways = [
            [at for at, x in free if (x.name or "").casefold() == name],
            [at for at, x in free if (x.name or "").casefold().endswith(f".{name}")],
            [at for at, x in free if x.family == name],
            [at for at, x in free if x.role != "output" and language and x.language == language],
            [at for at, x in free if x.role != "output" and same_language(x.language, language)],
        ]
        found = next(filter(None, ways), [])
        is_label = name in ROLES and not any(x.name for x in self._columns)  # as in train.source
        if not found and (required or not (language or is_label)):
            if same := [at for at in taken if self._columns[at].name == wanted]:
                return same
            if not (names := [x.name for x in self._columns if x.name]):
                raise InputError(f"{self.table.name} has no header with a column '{wanted}'")
            raise unknown(f"column of {self.table.name}", wanted, names)
        found = [at for at in found if self._columns[at].role == role] or found
        are_references = len({self._columns[at].family for at in found} - {None}) == 1
        return found[:1] if role != "target" and are_references else found

    def _stand_in_for_outputs(self, language: Wanted) -> list[int]:
        """The target's column, unless another that nothing explains may hold the outputs."""
        found = self.side("target", None, language)
        rest = [self._columns[at] for at in self._texts if at not in found and self._is_text(at)]
        if self._columns[found[0]].role and any(not x.is_known for x in rest):
            raise self._ambiguous("output", None, one_side=True)
        return found

    def _other(self, role: Role, known: list[int], further: list[int], wanted: Wanted) -> list[int]:
        taken = [*known, *further]
        by_role, by_language = self._with_role(role, taken), self._with_language(taken)
        if by_role and (
            self._columns[known[0]].role or not by_language or by_role[0] in by_language
        ):
            return by_role
        if self._columns[known[0]].role:  # the other direction of a test set
            opposite = self._with_role("source" if role == "target" else "target", taken)
            if opposite and not by_language[len(opposite) :]:
                return opposite[:1]
        return self._left(1, taken, wanted, role)[:1]

    def _left(self, count: int, taken: Sequence[int], wanted: Wanted, role: Role) -> list[int]:
        """The columns that remain. With names to go by, they must leave no choice."""
        by_language = self._with_language(taken)
        left = (
            by_language if len(by_language) >= count else [x for x in self._texts if x not in taken]
        )
        if len(left) < count:
            raise InputError(
                f"{self.table.name} has no column for the other side; {self._listing()}. For a "
                "file for each side, write [source_file,target_file]"
            )
        if len(left) > count and any(x.name for x in self._columns):
            raise self._ambiguous(role, wanted, one_side=False)
        if len(left) > count == 2:
            self.notes.append(
                f"{self.table.name} has {len(left)} columns of text and no header, so the first "
                "two are read; data.source and data.target take other positions."
            )
        return left

    def _by_order(self, role: Role) -> list[int]:
        """As the same file would be read for a corpus."""
        left = self._with_language(()) or self._texts
        if len(left) != 2:
            raise self._ambiguous(role, None, one_side=True)
        return [left[role != "source"]]

    def _with_role(self, role: Role, taken: Sequence[int]) -> list[int]:
        found = [at for at, x in enumerate(self._columns) if x.role == role and at not in taken]
        if role == "source" and not found:  # beside `summary` or `translation`
            found = [at for at, x in enumerate(self._columns) if (x.name or "").lower() == "text"]
            found = found if self._with_role("target", taken) else []
        return [at for at in found if at in self._texts and at not in taken]

    def _with_language(self, taken: Sequence[int]) -> list[int]:
        columns = [(at, self._columns[at]) for at in self._texts if at not in taken]
        return [at for at, x in columns if x.language and x.is_known and x.role != "output"]

    def _check(self, found: list[int], wanted: Wanted, role: Role, one_side: bool = False) -> None:
        columns = [self._columns[at] for at in found]
        families = {column.family for column in columns}
        if len(found) > 1 and (role != "target" or len(families) > 1 or None in families):
            raise self._ambiguous(role, wanted, one_side)
        language, first = language_of(wanted), columns[0]
        is_named = str(wanted).casefold() == (first.name or "").rpartition(".")[2].casefold()
        differs = language and first.language and not same_language(language, first.language)
        if differs and first.is_known and not is_named:
            raise InputError(f"{self.table.name} has no {role} in '{wanted}'; {self._listing()}")

    def _ambiguous(self, role: Role, wanted: Wanted, one_side: bool) -> InputError:
        remedy = f"name it after a #, as in {self.table.name}#{self.table.label(self._texts[-1])}"
        return InputError(
            f"{self.table.name} leaves the {role}{f' in {wanted}' if wanted else ''} in doubt: "
            f"{self._listing()}; "
            f"{remedy if one_side else 'set data.source and data.target to their names'}"
        )

    def _listing(self) -> str:
        labels = [
            self.table.label(at) + (f" ({x.language})" if x.role and x.language else "")
            for at, x in enumerate(self._columns[:30])
        ]
        return f"its columns are {', '.join(labels)}"

    def _is_text(self, index: int) -> bool:
        """As ids, scores, labels and attributions are not."""
        column = self._columns[index]
        if self.table.sparse or (column.is_known and (column.family or "") not in MISLEADING):
            return True
        values = [str(cell) for row in self.table.sample if (cell := row[index])]
        if 2 * len(values) < len(self.table.sample) or all(map(IDENTIFIER.fullmatch, values)):
            return False
        is_label = len(set(values)) <= max(1, len(values) // 20)
        is_boilerplate = len({value[:20] for value in values}) == 1 and not column.role
        return len(values) < 3 or not (is_label or is_boilerplate)


def _with_stated_languages(table: Table) -> list[Column]:
    """A column such as `targetLang` may say what language the target is in."""
    stated: dict[str | None, str | None] = {}
    for at, column in enumerate(table.columns):
        if found := LANGUAGE_COLUMN.fullmatch(column.name or ""):
            codes = {language_of(str(row[at])) for row in table.sample}
            stated[Column.called(found[1]).role] = codes.pop() if len(codes) == 1 else None
    return [replace(x, language=x.language or stated.get(x.role)) for x in table.columns]
