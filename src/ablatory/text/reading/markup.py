"""TMX, and WMT's XML and SGML. lxml parses the XML, and opens no other file and no address."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from lxml import etree

from ablatory.errors import InputError
from ablatory.text.languages import language_of, same_language
from ablatory.text.reading.file import File, naming_damage
from ablatory.text.reading.table import Column, Dropped, Role, Row, Table
from ablatory.text.reading.text import checked

Segment = tuple[str, Column, str]
"""Its id, the version of the text that it belongs to, and its text."""

ROLE_OF_TAG: dict[str, Role] = {"src": "source", "ref": "target", "hyp": "output"}
SGML_SETS = {"srcset": "src", "refset": "ref", "tstset": "hyp"}
SGML_TAG = re.compile(r"<(/?)(?ai:(srcset|refset|tstset|doc|seg))(\s[^<>]*+)?>")
ATTRIBUTE = re.compile(r"""\b(\w++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s"']++))""")
ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")

LANGUAGES_REACH = 5000  # units
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
FORMATTING = {"bpt", "ept", "it", "ph", "ut", "br"}
"""These hold the markup of the translated document, and none of its text."""
BREAK = re.compile(
    r"^br |\b[lpc]b\b|break|\btab\b|newline|return|space|[\t\n\xa0]|\\([nrt]|line|par|tab)\b"
    r"|&(nbsp|#0*(9|10|13|160)|#x0*(9|a|d|a0));|[<{\[\s-]/?(\w+:)?(br|cr|lf|hr|p|li|td|div)\b",
    re.IGNORECASE,
)
"""What marks a break or a tab in such an element's tag, code or type."""
PARTING = re.compile(r"(?<=[^\s\0])\0+(?=[^\s\0])")


def tmx_table(file: File) -> Table:
    def code(text: Any) -> str:
        return str(text.get(XML_LANG) or text.get("lang") or "").lower().replace("_", "-")

    source, units = None, []
    for element in islice(_elements(file, "header", "tu"), LANGUAGES_REACH):
        source = language_of(element.get("srclang")) if _tag(element) == "header" else source
        units.append(list(map(code, element.iter("{*}tuv"))))
    units.sort(key=len, reverse=True)  # the fullest give the order
    codes = {x: language_of(x) for unit in units for x in unit}

    def read(_: Dropped) -> Iterator[Row]:
        for number, unit in enumerate(_elements(file, "tu"), 1):
            versions = reversed(list(unit.iter("{*}tuv")))  # the first of a language counts
            texts = {code(x): "".join(map(_text, x.iter("{*}seg"))) for x in versions}
            where = f"{file}, unit {number}"
            yield (
                number,
                [checked(texts[x], where, file.reading) if x in texts else None for x in codes],
            )

    columns = [
        Column(x, y, "source" if same_language(y, source) else None) for x, y in codes.items()
    ]
    return Table(str(file), columns, read, {"format": "tmx", "encoding": file.encoding}, "unit")


def wmt_table(file: File) -> Table:
    def segments() -> Iterator[Segment]:
        for number, document in enumerate(_elements(file, "doc"), 1):
            for text in (each for each in document if _tag(each) in ROLE_OF_TAG):
                author = text.get("translator") or text.get("system")
                column = _version(_tag(text), author, text.get("lang"))
                for count, segment in enumerate(text.iter("{*}seg"), 1):
                    key = f"{segment.get('id', count)} of document {document.get('id', number)}"
                    yield key, column, _text(segment)

    return _segments_table(file, "xml", segments())


def sgml_table(file: File) -> Table:
    return _segments_table(file, "sgml", _sgml_segments(file))


def _sgml_segments(file: File) -> Iterator[Segment]:
    """The SGML of WMT, IWSLT and NIST has bare `&` and `<`, so no XML parser takes it."""
    text, kind, document, count, open_sets = "".join(file.blocks()), "src", "", 0, 0
    about, column = dict[str, str](), _version(kind, None, None)
    seen: Counter[object] = Counter()  # some sets use a document's id twice
    for tag in (tags := SGML_TAG.finditer(text)):
        closes, name, words = bool(tag[1]), tag[2].lower(), ""
        own = {key.lower(): "".join(value) for key, *value in ATTRIBUTE.findall(tag[3] or "")}
        open_sets += (name in SGML_SETS) * (-1 if closes else 1)
        if name == "seg" and not tag[0].endswith("/>"):
            if closes or not (end := next(tags, None)) or (end[1], end[2].lower()) != ("/", "seg"):
                line = text.count("\n", 0, tag.start()) + 1
                raise InputError(f"{file}, line {line}: <seg> and </seg> do not pair up")
            words = ENTITY.sub(lambda x: html.unescape(x[0]), text[tag.end() : end.start()])
        if name == "seg":
            yield f"{own.get('id', count := count + 1)} of document {document}", column, words
        elif not closes:
            kind, about = (SGML_SETS[name], own) if name in SGML_SETS else (kind, about)
            author = about.get("refid") or own.get("sysid") or about.get("sysid")
            column = _version(kind, author, about.get("srclang" if kind == "src" else "trglang"))
            seen[key := (column, name, document := own.get("docid", ""))] += 1
            document, count = document + f" ({seen[key]})" * (seen[key] > 1), 0
    if open_sets > 0:
        raise InputError(f"{file} ends before its set of documents does; is it cut short?")


def _version(kind: str, author: str | None, language: str | None) -> Column:
    """Call a source `src`, a reference `ref` or `refA`, and an output after its system."""
    own = "" if kind == "src" or author in (None, "ref") else str(author)
    name = own if kind == "hyp" and own else kind + own.removeprefix(kind)
    code = None if language == "any" else language_of(language)
    return Column(name, code, ROLE_OF_TAG[kind], name if kind == "hyp" else f"{kind} {code}")


def _segments_table(file: File, kind: str, segments: Iterable[Segment]) -> Table:
    """Make a row for each segment, and a column for each version of its text."""
    texts: dict[str, dict[Column, str]] = {}
    for key, column, text in segments:
        if column in texts.setdefault(key, {}):
            raise InputError(f"{file} has segment {key} twice")
        texts[key][column] = checked(text, f"{file}, segment {key}", file.reading)
    columns = list(dict.fromkeys(column for row in texts.values() for column in row))
    rows: list[Row] = [(key, list(map(row.get, columns))) for key, row in texts.items()]
    how = {"format": kind, "encoding": file.encoding}
    return Table(str(file), columns, lambda _: iter(rows), how, "segment")


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _text(segment: Any) -> str:
    """Return a segment's words, which a break parts."""
    return PARTING.sub(" ", _marked(segment)).replace("\0", "")


def _marked(element: Any) -> str:
    """Return an element's text with a NUL for each break, as a bare placeholder counts too."""
    if (tag := _tag(element)) not in FORMATTING:
        return (element.text or "") + "".join(_marked(x) + (x.tail or "") for x in element)
    is_bare = tag == "ph" and re.fullmatch(r"\s*(\{\d*\})?", element.text or "")
    before = element.getprevious()
    is_after_word = re.search(
        r"\w$", (element.getparent().text if before is None else before.tail) or ""
    )
    parts_words = is_bare and is_after_word and re.match(r"[^\W\u3040-\u9fff]", element.tail or "")
    return "\0" * bool(parts_words or BREAK.search(f"{tag} {element.text} {element.get('type')}"))


def _elements(file: File, *tags: str) -> Iterator[Any]:
    """Yield the elements with these tags, each of which is dropped when the next is asked for."""
    lengths: dict[str, int] = {}
    for name, value in re.findall(r"""<!ENTITY\s+(\S+)\s+("[^"]*"|'[^']*')""", file.start):
        lengths[name] = len(value) + sum(lengths.get(x, 0) for x in re.findall("&(.+?);", value))
        if lengths[name] > file.reading.limits.xml_entity_length:
            limit = file.reading.past("xml_entity_length")
            raise InputError(f"{file}: the entity {name} expands too far; {limit}")
    typed = file.reading.encoding  # without it, the parser goes by the file's own declaration
    wanted, options = [f"{{*}}{tag}" for tag in tags], {"remove_comments": True, "remove_pis": True}
    parser = etree.XMLPullParser(
        tag=wanted, encoding=typed and "utf-8", resolve_entities="internal", **options
    )
    with naming_damage(file):
        for at, chunk in enumerate(map(str.encode, file.blocks()) if typed else file.chunks()):
            parser.feed(chunk if at else chunk.lstrip())
            for _, element in parser.read_events():
                yield element
                element.clear(keep_tail=True)
                while element.getprevious() is not None:
                    del element.getparent()[0]
        parser.close()
