"""A split's rows, from a file that holds both sides or from a file for each."""

import os.path
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ablatory.config.reading import Reading
from ablatory.corpora.languages import language_of, same_language
from ablatory.corpora.reading.columns import Columns, Wanted
from ablatory.corpora.reading.file import File
from ablatory.corpora.reading.formats import format_of, open_table
from ablatory.corpora.reading.hub import PREFIX, DataSet
from ablatory.corpora.reading.sides import Side, gathered, lacking, side_by_side
from ablatory.corpora.reading.table import Dropped, Table, bad_row
from ablatory.errors import InputError
from ablatory.files import Json


class PairFiles:
    """Nothing is opened until it is needed, since a large file may be known already."""

    def __init__(
        self,
        names: Sequence[str | Path],
        reading: Reading,
        wanted: Sequence[Wanted] = (None, None),
        split: str | None = None,
    ) -> None:
        """`wanted` are the source, the target, and the columns of any further references."""
        self.name = " and ".join(map(str, names))
        self.reading, self.wanted, self.split = reading, wanted, split
        files = [File.named(name, reading) for name in names]
        self.files = _by_language(files[0], wanted[:2]) if len(files) == 1 else files
        self.dropped: Dropped = Counter()
        """What the latest whole reading left out."""
        _refuse_swapped(self.files, wanted)
        for file in self.files:
            if file.is_pipe:
                raise InputError(f"{file} is no ordinary file; a corpus is read more than once")

    def rows(self) -> Iterator[Sequence[str]]:
        """A source, its target, and any further references."""
        dropped: Dropped = Counter()
        yield from self._of_table(dropped) if len(self.files) == 1 else self._of_sides(dropped)
        self.dropped = dropped

    def how(self) -> list[Json]:
        """What was chosen for each file."""
        if len(self.files) > 1:
            return [side.how for side in self._sides]
        table, (source, *targets), _ = self._table
        columns = {"source": [table.label(source)], "target": list(map(table.label, targets))}
        return [{"file": table.name, **table.how, "columns": columns}]

    def notes(self) -> list[str]:
        """What the user must be told, once everything is read."""
        losses = [
            f"Rows of {self.name} were left out: {count} {reason.replace('_', ' ')}."
            for reason, count in self.dropped.items()
        ]
        return [*(self._table[2] if len(self.files) == 1 else []), *losses]

    @cached_property
    def paths(self) -> list[Path]:
        """Every file on which the rows depend."""
        paths = []
        for file in self.files:
            if str(file.path).startswith(PREFIX):
                paths += DataSet(file).files()
            else:
                paths += sorted(file.path.rglob("*")) if file.path.is_dir() else [file.path]
        return paths

    def settings(self) -> Json:
        """All else that decides the rows."""
        chosen = self.reading.model_dump(include=set(Reading.model_fields))
        parts = [[file.member, *file.parts] for file in self.files]
        return {**chosen, "parts": parts, "wanted": list(self.wanted), "split": self.split}

    @cached_property
    def _sides(self) -> list[Side]:
        source, *references = self.files
        return [
            Side(source, "source", self.wanted[0], self.split),
            *(Side(file, "target", self.wanted[1], self.split) for file in references),
        ]

    def _of_sides(self, dropped: Dropped) -> Iterator[Sequence[str]]:
        for source, *references in side_by_side(self._sides, dropped):
            targets = references[0] if len(references) == 1 else _together(references)
            if source is None or targets is None:
                dropped["missing_side"] += 1
            else:
                yield source + targets

    @cached_property
    def _table(self) -> tuple[Table, list[int], list[str]]:
        file = self.files[0].unzipped()
        names = [each for each in self.wanted if isinstance(each, str)]
        table, column = open_table(file, format_of(file, both_sides=True), names, self.split)
        if column is not None:
            raise InputError(
                f"{table.name} has no part '{column}'; data.source and data.target choose columns"
            )
        columns = Columns(table)
        return table, columns.pair(self.wanted[0], self.wanted[1], self.wanted[2:]), columns.notes

    def _of_table(self, dropped: Dropped) -> Iterator[Sequence[str]]:
        table, (first, *others), _ = self._table
        for key, cells in table.read(dropped):
            source = gathered([cells[first]], "source")
            targets = gathered([cells[at] for at in others], "target")
            if source is not None and targets is not None:
                yield source + targets
            elif table.sparse:
                dropped["missing_side"] += 1
            else:
                bad_row(lacking(table, key, others[0] if source else first), self.reading, dropped)


def _refuse_swapped(files: list[File], wanted: Sequence[Wanted]) -> None:
    named, asked = [language_of(x.suffix[1:]) for x in files[:2]], map(language_of, wanted[1::-1])
    if len(set(named) - {None}) == 2 and all(map(same_language, named, asked)):
        raise InputError(
            f"{files[0]} stands as the source and {files[1]} as the target, but data.source is "
            f"{wanted[0]} and data.target is {wanted[1]}; list the source's file first"
        )


def _together(references: list[list[str] | None]) -> list[str] | None:
    return gathered([texts and [text.strip() for text in texts] for texts in references], "target")


def _by_language(file: File, wanted: Sequence[Wanted]) -> list[File]:
    """`train` may stand for train.de and train.en, and an archive hold both, as OPUS's do."""
    if members := file.members():
        suffixes = [(each, language_of(each.suffix[1:])) for each in members]
        found = [
            [x for x, own in suffixes if same_language(own, language_of(code))] for code in wanted
        ]
    elif not os.path.exists(file.path):
        endings = [[f".{code}{x}" for x in ("", ".gz", ".bz2", ".xz")] for code in wanted]
        named = [[replace(file, path=Path(f"{file.path}{x}")) for x in each] for each in endings]
        found = [[x for x in each if os.path.exists(x.path)][:1] for each in named]
    else:
        return [file]
    is_pair = all(len(each) == 1 for each in found) and found[0] != found[1]
    return [each[0] for each in found] if is_pair else [file]
