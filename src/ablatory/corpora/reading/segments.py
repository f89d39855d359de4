"""WMT's test sets as a table: a row for each segment, and a column for each version of its text."""

from collections.abc import Iterator

from ablatory.corpora.languages import language_of
from ablatory.corpora.reading.file import File
from ablatory.corpora.reading.table import Column, Dropped, Role, Row, Table
from ablatory.corpora.reading.text import checked
from ablatory.errors import InputError

ROLE_OF_TAG: dict[str, Role] = {"src": "source", "ref": "target", "hyp": "output"}


class Segments:
    def __init__(self, file: File) -> None:
        self._file = file
        self._rows: dict[str, dict[Column, str]] = {}

    def add(self, document: str, segment: str, column: Column, text: str) -> None:
        key = f"{segment} of document {document}"
        row = self._rows.setdefault(key, {})
        if column in row:
            raise InputError(f"{self._file} has segment {key} twice")
        row[column] = checked(text, f"{self._file}, segment {key}", self._file.reading)

    def table(self, kind: str) -> Table:
        columns = list(dict.fromkeys(column for row in self._rows.values() for column in row))

        def read(_: Dropped) -> Iterator[Row]:
            return ((key, [row.get(each) for each in columns]) for key, row in self._rows.items())

        how = {"format": kind, "encoding": self._file.encoding}
        return Table(str(self._file), columns, read, how, "segment", sparse=True, keyed=True)


def version(kind: str, author: str | None, language: str | None) -> Column:
    """A source is called `src`, a reference `ref` or `refA`, and an output after its system."""
    own = "" if kind == "src" or author in (None, "ref") else str(author)
    name = own if kind == "hyp" and own else kind + own.removeprefix(kind)
    code = None if language == "any" else language_of(language)
    return Column(name, code, ROLE_OF_TAG[kind], name if kind == "hyp" else f"{kind} {code}")
