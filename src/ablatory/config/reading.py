"""How users' files are read. A null leaves the choice to the reader."""

import codecs
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from ablatory.config.settings import Count, Natural, Settings, validate

SEPARATORS = {"tab": "\t", "|||": "|||", "comma": ",", "semicolon": ";", "pipe": "|"}


def _text_encoding(name: str) -> str:
    try:
        "a".encode(name).decode(name)
        codecs.getincrementaldecoder(name)("surrogateescape").decode(b"")
    except (LookupError, ValueError):
        raise ValueError("use one of Python's names, such as cp1252, gb18030 or latin-1") from None
    return name


def _separator(name: str) -> str:
    mark = SEPARATORS.get(name, "\t" if name == r"\t" else name)
    if mark not in SEPARATORS.values() and (len(mark) != 1 or mark in '" \r\n\0'):
        raise ValueError(f"give one character, or one of {', '.join(SEPARATORS)}")
    return mark


def _column(value: Any) -> Any:
    if type(value) not in (str, int) or value == "" or (type(value) is int and value < 1):
        raise ValueError("give a language code, a column's name, or its position from 1")
    return value


Wanted = Annotated[str | int, BeforeValidator(_column)]
Format = Literal["text", "table", "json", "tmx", "sgml", "xml", "parquet", "xlsx"]


class Limits(Settings):
    line_length: Count = 1_000_000
    json_depth: Annotated[Count, Field(le=500)] = 100
    xml_entity_length: Natural = 10_000
    decompression_ratio: Count = 200


class Reading(Settings):
    PREFIX: ClassVar[str] = "data."

    format: Format | None = None
    encoding: Annotated[str, AfterValidator(_text_encoding)] | None = None
    separator: Annotated[str, AfterValidator(_separator)] | None = None
    quoting: bool | None = None
    header: bool | Count | None = None
    skip_blank_lines: bool = False
    skip_bad_rows: bool = False
    group_references: bool | None = None
    limits: Limits = Limits()

    def key(self, name: str) -> str:
        """A setting as the user would type it."""
        return self.PREFIX + name

    def past(self, limit: str) -> str:
        """The end of a refusal."""
        return f"the limit is {self.key('limits.' + limit)}={getattr(self.limits, limit)}"


class ReadFlags(Reading):
    """The same settings where there is no corpus: in `score` and `generate`."""

    PREFIX: ClassVar[str] = "--read "

    @classmethod
    def parse(cls, words: str | Sequence[str]) -> "ReadFlags":
        if not words:
            return cls()
        from ablatory.config.overrides import parse_override  # Hydra is slow to import
        from ablatory.config.tree import apply

        tree = cls().model_dump()
        for word in [words] if isinstance(words, str) else words:
            apply(tree, parse_override(word.removeprefix("data.")))
        return validate(cls, tree)
