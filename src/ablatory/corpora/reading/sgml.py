"""The SGML of WMT, IWSLT and NIST. It has bare `&` and `<`, so no XML parser takes it."""

import html
import re
from collections import Counter
from collections.abc import Iterator

from ablatory.corpora.reading.file import File
from ablatory.corpora.reading.segments import Segments, version
from ablatory.corpora.reading.table import Table
from ablatory.errors import InputError

TAG = re.compile(r"<(/?)(?ai:(srcset|refset|tstset|doc|seg))(\s[^<>]*+)?>")
ATTRIBUTE = re.compile(r"""\b(\w++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s"']++))""")
ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")
KINDS = {"srcset": "src", "refset": "ref", "tstset": "hyp"}


def sgml_table(file: File) -> Table:
    segments, kind, document, count = Segments(file), "src", "", 0
    about: dict[str, str] = {}
    column = version(kind, None, None)
    seen: Counter[object] = Counter()  # some sets use a document's id twice
    for name, attributes, text in _elements(file):
        if name in KINDS:
            kind, about = KINDS[name], attributes
        if name == "seg":
            count += 1
            segments.add(document, attributes.get("id", str(count)), column, text)
        else:
            author = about.get("refid") or attributes.get("sysid") or about.get("sysid")
            column = version(kind, author, about.get("srclang" if kind == "src" else "trglang"))
            document, count = attributes.get("docid", ""), 0
            seen[column, name, document] += 1
            if (times := seen[column, name, document]) > 1:
                document += f" ({times})"
    return segments.table("sgml")


def _elements(file: File) -> Iterator[tuple[str, dict[str, str], str]]:
    """Each set, document and segment, with its attributes and a segment's text."""
    text, unclosed_sets = "".join(file.blocks()), 0
    tags = TAG.finditer(text)
    for tag in tags:
        closes, name, words = bool(tag[1]), tag[2].lower(), ""
        if name == "seg" and not tag[0].endswith("/>"):
            if closes or not (end := next(tags, None)) or (end[1], end[2].lower()) != ("/", "seg"):
                line = text.count("\n", 0, tag.start()) + 1
                raise InputError(f"{file}, line {line}: <seg> and </seg> do not pair up")
            words = ENTITY.sub(
                lambda entity: html.unescape(entity[0]), text[tag.end() : end.start()]
            )
        unclosed_sets += (name in KINDS) * (-1 if closes else 1)
        if not closes:
            pairs = ATTRIBUTE.findall(tag[3] or "")
            yield name, {key.lower(): "".join(value) for key, *value in pairs}, words
    if unclosed_sets > 0:
        raise InputError(f"{file} ends before its set of documents does; is it cut short?")
