"""Tatoeba's sentence pairs as manythings.org selects them, between English and any language."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ablatory.errors import InputError, unknown
from ablatory.files import digest, file_sha256
from ablatory.text.download import data_home, fetch
from ablatory.text.lines import decode_lines, read_lines
from ablatory.text.parallel import Split

URL = "https://www.manythings.org/anki"
CODES = dict(
    pair.split(":")
    for pair in (
        "ar:ara bg:bul bn:ben ca:cat cs:ces da:dan de:deu el:ell es:spa et:est fa:pes fi:fin "
        "fr:fra he:heb hi:hin hr:hrv hu:hun id:ind is:isl it:ita ja:jpn ko:kor lt:lit lv:lvs "
        "mk:mkd mr:mar nb:nob nl:nld no:nob pl:pol pt:por ro:ron ru:rus sk:slk sl:slv sr:srp "
        "sv:swe th:tha tl:tgl tr:tur uk:ukr vi:vie zh:cmn"
    ).split()
)
HELD_OUT_SOURCES = 1000
"""For validation and for the test, each; at most a twentieth of the corpus."""


def split_of(split: str, source: str | None, target: str | None) -> Split:
    if [source, target].count("en") != 1:
        raise InputError(
            "data=tatoeba needs `en` as data.source or data.target, and another language"
        )
    file = _file(str(target if source == "en" else source))
    origin = {file.name: file_sha256(file)}
    return Split(
        f"{file} ({split})",
        lambda: iter(_dealt(file, origin[file.name], source == "en")[split]),
        origin,
    )


def _file(language: str) -> Path:
    """The site's files grow over time, so a run records the checksum that it found."""
    code, folder = CODES.get(language, language), data_home() / "tatoeba"
    if not re.fullmatch("[a-z]{3}", code):
        raise InputError(
            f"{unknown('Tatoeba language', language, CODES)} Any three-letter code works."
        )
    names = (f"{code}-eng.zip", f"{code}.txt", f"{code}.txt.gz")
    present = next((folder / name for name in names if (folder / name).exists()), None)
    return present or fetch(folder / names[0], f"{URL}/{names[0]}", sha256=None)


@cache
def _dealt(file: Path, _checksum: str, english_first: bool) -> dict[str, list[list[str]]]:
    """The files run from short to long and repeat sources, so a source's digest picks its split.

    All of a held-out source's translations are its references.
    """
    translations: defaultdict[str, list[str]] = defaultdict(list)
    for english, other in _pairs(file):
        source, target = (english, other) if english_first else (other, english)
        translations[source].append(target)
    size = max(1, min(HELD_OUT_SOURCES, len(translations) // 20))
    rows = [[source, *translations[source]] for source in sorted(translations, key=digest)]
    training = [[source, target] for source, *targets in rows[2 * size :] for target in targets]
    return {"test": rows[:size], "valid": rows[size : 2 * size], "train": training}


def _pairs(file: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(_lines(file), 1):
        cells = [" ".join(cell.split()) for cell in line.split("\t")]
        if len(cells) > 1:
            yield cells[0], cells[1]
        elif cells[0]:
            raise InputError(f"{file}, line {number}: expected English, a tab and its translation")


def _lines(file: Path) -> Iterator[str]:
    if file.suffix != ".zip":
        yield from read_lines(file)
        return
    try:
        with zipfile.ZipFile(file) as archive, archive.open(f"{file.name[:3]}.txt") as member:
            yield from decode_lines(member, str(file))
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(
            f"{file} cannot be read ({error}); remove it to download it again"
        ) from None
