"""Files that would pass for something else, and give a wrong number without a word."""

import json
from pathlib import Path

import pytest
from builders import REFERENCES, write_lines

import ablatory
from ablatory import InputError
from ablatory.config.reading import ReadFlags, Reading
from ablatory.corpora.reading.inputs import read_side
from ablatory.corpora.reading.pairs import PairFiles

LINES = list(dict.fromkeys(line.replace(",", "") for line in REFERENCES))[:30]
PAIRS = [[line, line.upper()] for line in LINES]


def pairs_of(*names, read=(), wanted=(None, None)):
    return [list(row) for row in PairFiles(names, ReadFlags.parse(read), wanted).rows()]


@pytest.mark.parametrize(
    "header", [",source", ",text", "id,sentence", "index,source", "text", "English", "source,note"]
)
def test_a_header_over_one_side_is_no_sentence(header):
    shape = "{1}" if "," not in header else "{1},ok" if "note" in header else "{0},{1}"
    file = write_lines("a.csv", [header, *(shape.format(*each) for each in enumerate(LINES))])
    assert list(read_side(file, "source", None, Reading())) == LINES


@pytest.mark.parametrize("header", ["source,reference,model_output", "source,reference"])
def test_references_are_never_taken_for_outputs(header):
    rows = [",".join([*pair, pair[0][::-1]][: header.count(",") + 1]) for pair in PAIRS]
    with pytest.raises(InputError, match="after a #"):
        ablatory.score(write_lines("a.csv", [header, *rows]), {"mine": "a.csv"})


def test_lists_of_words_are_sentences_and_long_lists_are_columns():
    records = ({"source": a.split(), "target": b.split()} for a, b in PAIRS)
    assert pairs_of(write_lines("a.jsonl", map(json.dumps, records))) == PAIRS
    en, de = zip(*PAIRS, strict=True)
    for value in (
        {"version": 1, "source": en, "target": de},
        {"translation": {"en": en, "de": de}},
    ):
        assert pairs_of(write_lines("a.json", [json.dumps(value)])) == PAIRS


def test_a_reference_that_turns_up_late_is_not_ignored():
    records = [{"source": "a b", "ref1": "c d"}] * 250 + [{"source": "a", "ref1": "b", "ref2": "c"}]
    with pytest.raises(InputError, match="line 251 has 'ref2'"):
        pairs_of(write_lines("a.jsonl", map(json.dumps, records)))


def test_blank_lines_that_hold_a_place_are_not_skipped():
    files = write_lines("a", ["", "b", "c", "d"]), write_lines("b", ["A", "B", "", "D"])
    assert pairs_of(*files, read="skip_blank_lines=true") == pairs_of(*files)


def test_a_stray_comma_is_seen_beside_an_empty_last_column():
    rows = ["en,de,note", *(f"{a},{b}," for a, b in PAIRS), "Hello, Tom,Hallo Tom,"]
    with pytest.raises(InputError, match="line 32 has 4 cells"):
        pairs_of(write_lines("a.csv", rows))


def test_files_in_the_wrong_order_are_refused():
    files = write_lines("c.en", LINES), write_lines("c.de", LINES)
    with pytest.raises(InputError, match="list the source's file first"):
        pairs_of(*files, wanted=("de", "en"))


def test_an_ascii_side_beside_utf_16_is_read_as_it_is():
    Path("b").write_bytes("ä\nö\n".encode("utf-16-le"))
    found = pairs_of(write_lines("a", ["a", "o"]), "b", read="encoding=utf-16-le")
    assert found == [["a", "ä"], ["o", "ö"]]


def test_score_notices_subwords():
    pieces = write_lines("out", (f"{line[:2]}@@ {line[2:]}" for line in LINES))
    [warning] = ablatory.score(write_lines("ref", LINES), {"mine": pieces})["warnings"]
    assert "'mine' is in subwords" in warning
