import gzip
from pathlib import Path

import pytest
from builders import write_lines

from ablatory import InputError
from ablatory.text.lines import read_lines
from ablatory.text.parallel import Split

LINES = ["Ein Bär.", "", "a\u2028b\x85c\rd\x0ce", "null", "猫"]
TEXT = "\n".join(LINES) + "\n"


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("ä", "a\u0308").encode(),
        TEXT.rstrip().encode(),
        gzip.compress(TEXT.encode(), mtime=0),
    ],
    ids="plain bom utf16 crlf decomposed no-final-newline gzip".split(),
)
def test_ordinary_variation_reads_alike(content):
    Path("text").write_bytes(content)
    assert list(read_lines(Path("text"))) == LINES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ok\nBär\n".encode("latin-1"), "line 2: not UTF-8"),
        ("no mark\n".encode("utf-16-le"), "line 1: a NUL character"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-9], "cannot be read"),
    ],
    ids="latin1 unmarked-utf16 cut-gzip".split(),
)
def test_what_cannot_be_read_is_named(content, message):
    Path("text").write_bytes(content)
    with pytest.raises(InputError, match=f"text.*{message}"):
        list(read_lines(Path("text")))


@pytest.mark.parametrize("counts", [(3, 5), (5, 3)])
def test_unequal_sides_name_both_files_and_counts(counts):
    files = [Path(write_lines(name, "x" * count)) for name, count in zip("ab", counts, strict=True)]
    with pytest.raises(InputError, match="a has {} lines, and b has {}".format(*counts)):
        list(Split.from_files(files))


def test_a_corpus_counts_by_its_content():
    two = [Path(write_lines("a", ["one", 'a "b'])), Path(write_lines("b", ["eins", "c"]))]
    one = Path(write_lines("both", ["one\teins ", "", 'a "b\tc']))
    assert Split.from_files(two).content == Split.from_files([one]).content
    assert Split.from_files(two).content != Split.from_files(two[::-1]).content
