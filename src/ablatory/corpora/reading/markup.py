"""TMX, and WMT's XML since 2021. Expat parses; it opens no other file and no address."""

import re
from collections.abc import Iterator
from html.entities import html5
from itertools import islice
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ablatory.corpora.languages import language_of, same_language
from ablatory.corpora.reading.file import File
from ablatory.corpora.reading.segments import ROLE_OF_TAG, Segments, version
from ablatory.corpora.reading.table import Column, Dropped, Role, Row, Table
from ablatory.corpora.reading.text import checked
from ablatory.errors import InputError

LANGUAGES_REACH = 5000  # units
FORMATTING = {"bpt", "ept", "it", "ph", "ut"}
"""These hold the markup of the translated document, and none of its text."""
DEEPEST = 200


def tmx_table(file: File) -> Table:
    head = list(islice(_elements(file, "header", "tu"), LANGUAGES_REACH))
    source = next((language_of(x.get("srclang")) for x in head if x.tag == "header"), None)
    head.sort(key=lambda unit: -len(unit.findall("tuv")))  # the fullest give the order
    codes = list(dict.fromkeys(_code(text) for unit in head for text in unit.iter("tuv")))

    def column(code: str) -> Column:
        role: Role | None = "source" if same_language(language_of(code), source) else None
        return Column(code, language_of(code), role)

    def read(_: Dropped) -> Iterator[Row]:
        for number, unit in enumerate(_elements(file, "tu"), 1):
            texts: dict[str, str] = {}
            for each in unit.iter("tuv"):
                words = "".join(map(_text, each.iter("seg")))
                texts.setdefault(
                    _code(each), checked(words, f"{file}, unit {number}", file.reading)
                )
            yield number, [texts.get(code) for code in codes]

    how = {"format": "tmx", "encoding": file.encoding}
    return Table(str(file), list(map(column, codes)), read, how, "unit", sparse=True)


def wmt_table(file: File) -> Table:
    segments = Segments(file)
    for number, document in enumerate(_elements(file, "doc"), 1):
        for text in (each for each in document if each.tag in ROLE_OF_TAG):
            column = version(
                text.tag, text.get("translator") or text.get("system"), text.get("lang")
            )
            for count, segment in enumerate(text.iter("seg"), 1):
                ids = document.get("id", str(number)), segment.get("id", str(count))
                segments.add(*ids, column, _text(segment))
    return segments.table("xml")


def _code(text: Element) -> str:
    return (text.get("xml:lang") or text.get("lang") or "").lower().replace("_", "-")


def _text(element: Element) -> str:
    inner = (("" if x.tag in FORMATTING else _text(x)) + (x.tail or "") for x in element)
    return (element.text or "") + "".join(inner)


def _elements(file: File, *tags: str) -> Iterator[Element]:
    parser = expat.ParserCreate("utf-8")  # whatever the file declares, it is decoded by now
    collector = _Collector(file, tags, parser)
    try:
        for number, block in enumerate(file.blocks()):
            parser.Parse((block if number else block.lstrip()).encode(), False)
            yield from collector.finished
            collector.finished.clear()
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        reason = expat.errors.messages[error.code]
        raise InputError(f"{file}, line {error.lineno} is not well-formed XML: {reason}") from None
    yield from collector.finished


class _Collector:
    """Builds the elements that are wanted, and keeps nothing else."""

    def __init__(self, file: File, tags: tuple[str, ...], parser: expat.XMLParserType) -> None:
        self.finished: list[Element] = []
        self._file, self._tags, self._parser = file, tags, parser
        self._builder, self._depth, self._length = TreeBuilder(), 0, 0
        self._entities = dict.fromkeys(["amp", "lt", "gt", "quot", "apos"], 1)
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._data
        parser.EntityDeclHandler, parser.SkippedEntityHandler = self._declare, self._undeclared

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag, self._length = name.rpartition(":")[2].lower(), 0
        if self._depth or tag in self._tags:
            self._builder.start(tag, attributes)
            self._depth += 1
        if self._depth > DEEPEST:
            raise self._fault(f"elements are nested over {DEEPEST} deep, as those of no corpus are")

    def _end(self, name: str) -> None:
        if self._depth:
            element = self._builder.end(name.rpartition(":")[2].lower())
            self._depth -= 1
            if not self._depth:
                self.finished.append(element)
                self._builder = TreeBuilder()

    def _data(self, text: str) -> None:
        self._length += len(text)
        if self._length > self._file.reading.limits.line_length:
            raise self._fault(f"a text is too long; {self._file.reading.past('line_length')}")
        if self._depth:
            self._builder.data(text)

    def _declare(self, name: str, _is_parameter: bool, value: str | None, *_: Any) -> None:
        if value is None:
            raise self._fault(f"the entity {name} is another file, which is never read; remove it")
        reading = self._file.reading
        limit = reading.limits.xml_entity_length
        inner = re.findall(r"&([^\s&#;]++);", value)
        self._entities[name] = len(value) + sum(self._entities.get(each, limit) for each in inner)
        if self._entities[name] > limit:
            raise self._fault(
                f"the entity {name} expands too far; {reading.past('xml_entity_length')}"
            )

    def _undeclared(self, name: str, is_parameter: bool) -> None:
        """Expat would leave it out in silence, in a file that names a DTD."""
        if f"{name};" in html5:
            self._data(html5[f"{name};"])
        elif not is_parameter:
            raise self._fault(f"the entity {name} is not declared")

    def _fault(self, what: str) -> InputError:
        return InputError(f"{self._file}, line {self._parser.CurrentLineNumber}: {what}")
