"""Mutates sample files and reads them. Every input must give data or a clear error, and quickly.

    python benchmarks/fuzz_readers.py table json sgml xml --seconds 600

A failing input is kept in the working folder. The same seed gives the same inputs.
"""

import argparse
import bz2
import gzip
import io
import json
import lzma
import random
import signal
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from unittest.mock import patch

from ablatory.errors import InputError
from ablatory.text.reading.inputs import read_for_scoring, read_side
from ablatory.text.reading.pairs import PairFiles
from ablatory.text.settings import Limits, Reading

PATIENCE = 5  # seconds of processor time for one input
PAIRS = [
    ("Hello, world.", "Hallo, Welt."),
    ('Say "no"', "Sag „nein“"),
    ("A & B", "甲和乙"),
    ("NA", ""),
]
RECORDS = [{"id": at, "translation": {"en": x, "de": y}} for at, (x, y) in enumerate(PAIRS)]
SEGMENTS = "".join(f'<seg id="{at}">One &amp; two {at}.</seg>\n' for at in range(3))
UNIT = (
    '<tu><tuv xml:lang="en"><seg>A short sentence with <bpt>markup</bpt> and &e; in it.</seg></tuv>'
    '<tuv lang="de"><seg>Ein kurzer Satz, der Umlaute wie ä und ö enthält.</seg></tuv></tu>'
)
DOCUMENT = f'<src lang="en"><p>{SEGMENTS}</p></src><ref lang="de" translator="A">{SEGMENTS}</ref>'
SAMPLES = {
    "table": {
        "bare.tsv": "".join(f"{x}\t{y}\n" for x, y in PAIRS),
        "quoted.tsv": 'A title\n\nen\tde\n"a ""b"""\t"c\nd"\ne\tf\n',
        "sheet.csv": 'id,source,ref1,ref2,targetLang\n1,"a, b",c,,de\n2, "d" ,e,f,de\n,,,,\n',
        "hint.csv": "sep=;\r\nEnglish;German\r\na, b;c\r\n",
        "bars.txt": "a ||| b\nc ||| d\n",
    },
    "json": {
        "lines.jsonl": "".join(json.dumps(each) + "\n" for each in RECORDS),
        "list.json": json.dumps(RECORDS, indent=1, ensure_ascii=False),
        "wrapped.json": json.dumps({"columns": ["en", "de"], "data": PAIRS}),
        "columns.json": '{"source": ["a", "b"], "target": ["c", null]}',
        "numbered.txt": '{"en": {"0": "a", "1": 1.5}, "de": {"0": ["b", "c"], "1": NaN}}',
    },
    "sgml": {
        "source.sgm": f'<srcset srclang="any">\n<doc docid="a">\n{SEGMENTS}</doc>\n</srcset>\n',
        "both.xml": f"<mteval><srcset srclang=en><DOC docid='a'>{SEGMENTS}</DOC></srcset>"
        f'<refset trglang="de" refid="1"><doc docid="a">{SEGMENTS}<seg/></doc></refset></mteval>',
    },
    "xml": {
        "memory.tmx": '<?xml version="1.0" encoding="utf-8"?>\n<!DOCTYPE tmx SYSTEM "t.dtd" '
        f'[<!ENTITY e "x&amp;">]><tmx><header srclang="en"/><body>{UNIT * 3}</body></tmx>',
        "test.xml": f'<dataset><doc id="a">{DOCUMENT}<hyp system="S">{SEGMENTS}</hyp></doc>'
        f'<doc id="b">{DOCUMENT}</doc></dataset>',
    },
}
TOKENS = [
    *(x.encode() for x in '\t\n\r",;|[]{}:<>&#\\ \0\ufeff\u2028\x85ſ²٣'),
    *b'"" \\ud800 \\u0000 null 1e999 &#0; &#xD800; &e; sep= \xff\xfe \x1f\x8b PK\x03\x04'.split(),
    *b"<seg> </seg> <doc> <tu> </tu> <![CDATA[ <!-- en de source target utf-16 idna hex".split(),
]
SETTINGS = [
    *[Reading()] * 8,
    Reading(skip_bad_rows=True, skip_blank_lines=True),
    Reading(encoding="gb18030", header=True),
    Reading(encoding="utf-16", quoting=True, header=2),
    Reading(separator="pipe", quoting=False, header=False),
    Reading(limits=Limits(line_length=40, json_depth=2, xml_entity_length=3)),
]
WANTED = [
    *[(None, None)] * 4,
    ("en", "de"),
    ("de", None),
    (2, 1),
    (1, "en"),
    ("en", 1),
    ("source", "ref1", "ref2"),
]


def mutated(data: bytes, others: list[bytes], draws: random.Random) -> bytes:
    for _ in range(draws.choice([1, 1, 1, 1, 2, 3, 8])):
        start = draws.randrange(len(data) + 1)
        stop = start + draws.choice([0] * 9 + [1, 1, 1, 4, 4, 30, len(data)])
        other = draws.choice(others)
        at = draws.randrange(len(other))
        times = draws.choice([1] * 60 + [2, 2, 50, 3000])
        choices = [draws.choice(TOKENS)] * 3 + [other[at : at + 25], draws.randbytes(1), b""]
        data = data[:start] + draws.choice(choices) * times + data[stop:]
    return data


def packed(name: str, data: bytes, draws: random.Random) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr(zipfile.ZipInfo(name), data, draws.choice([0, 8, 12, 14]))
    ways = [gzip.compress(data, mtime=0), bz2.compress(data), lzma.compress(data, preset=0)]
    return draws.choice([*ways, archive.getvalue(), archive.getvalue()])


def attempts(parser: str, seed: int, folder: Path) -> Iterator[tuple[str, Path]]:
    """What came of each input in turn: `data`, `refused`, or a traceback."""
    samples = {name: text.encode() for name, text in SAMPLES[parser].items()}
    draws = random.Random(f"{parser} {seed}")
    while True:
        name = draws.choice(list(samples))
        data = mutated(samples[name], list(samples.values()), draws)
        if draws.random() < 0.1:
            data = packed(name, data, draws)
            data = mutated(data, [data], draws) if draws.random() < 0.7 else data
        (file := folder / name).write_bytes(data)
        try:
            _read(file, draws)
        except InputError as error:
            yield (
                "refused" if file.name in str(error) or "mend it" in str(error) else repr(error),
                file,
            )
        except Exception:
            yield traceback.format_exc(), file
        else:
            yield "data", file


def _read(file: Path, draws: random.Random) -> None:
    reading, wanted, way = draws.choice(SETTINGS), draws.choice(WANTED), draws.randrange(6)
    if way == 0:
        texts = list(read_side(file, "source", wanted[0], reading))
    elif way == 1:
        _, references, outputs = read_for_scoring(None, [str(file)], [str(file)], None, reading)
        texts = [text or "" for text in (*references[-1], *outputs[0])]
    else:
        rows = list(PairFiles([file] * (1 + (way == 2)), reading, wanted).rows())
        assert all(len(row) > 1 for row in rows)
        texts = [text for row in rows for text in row]
    whole = "".join(texts).encode()
    assert b"\n" not in whole
    assert b"\0" not in whole


def _hang(_: int, __: FrameType | None) -> None:
    raise AssertionError(f"no answer within {PATIENCE} s")


def fuzz(parser: str, seconds: float, seed: int) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    signal.signal(signal.SIGPROF, _hang)
    started = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        for outcome, file in attempts(parser, seed, Path(folder)):
            signal.setitimer(signal.ITIMER_PROF, PATIENCE)
            if outcome not in ("data", "refused"):
                kept = Path(f"fuzz-{parser}-{seed}-{outcomes.total()}-{file.name}")
                kept.write_bytes(file.read_bytes())
                print(f"{kept}: {outcome}")
            outcomes[outcome if outcome in ("data", "refused") else "failed"] += 1
            if time.process_time() - started > seconds or outcomes["failed"] >= 10:
                break
    signal.setitimer(signal.ITIMER_PROF, 0)
    return outcomes


if __name__ == "__main__":
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("parsers", nargs="+", choices=list(SAMPLES))
    command.add_argument("--seconds", type=float, default=600, help="of processor time, for each")
    command.add_argument("--seed", type=int, default=1)
    arguments = command.parse_args()
    failed = 0
    for each in arguments.parsers:
        with patch("ablatory.text.reading.inputs.say", lambda _: None):
            found = fuzz(each, arguments.seconds, arguments.seed)
        failed += found["failed"]
        print(f"{each}: {found.total():,} inputs, {dict(found)}")
    raise SystemExit(bool(failed))
