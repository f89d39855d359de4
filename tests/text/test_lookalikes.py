"""Files that would pass for something else, and give a wrong number without a word."""

import json
from pathlib import Path

import pytest
from builders import REFERENCES, write_lines
from corpus_files import tmx

import ablatory
from ablatory import InputError
from ablatory.text.reading.inputs import read_side
from ablatory.text.reading.pairs import PairFiles
from ablatory.text.settings import ReadFlags, Reading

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


@pytest.mark.parametrize(
    "header", ["source,reference,pegasus,bart", "en,de,pegasus", "source,reference", "en,de"]
)
def test_references_are_never_taken_for_outputs(header):
    rows = [
        ",".join([*pair, pair[0][::-1], pair[1][::-1]][: header.count(",") + 1]) for pair in PAIRS
    ]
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


@pytest.mark.parametrize("header", [[], ["en\tde"], ["source\ttarget"]])
def test_two_corpora_are_not_the_sides_of_one(header):
    files = [write_lines(name, [*header, *map("\t".join, PAIRS)]) for name in ("a.tsv", "b.tsv")]
    with pytest.raises(InputError, match=r"each hold both sides.*join them"):
        pairs_of(*files)
    assert pairs_of("a.tsv#1", "b.tsv#2") == PAIRS
    with pytest.raises(InputError, match=r"b\.en has the sources' language"):
        pairs_of(*(write_lines(name, LINES) for name in ("a.en", "a.de", "b.en", "b.de")))


@pytest.mark.parametrize("wanted", [(None, None), ("en", "de"), (1, None)])
def test_of_three_columns_without_names_none_is_guessed(wanted):
    file = write_lines("a.tsv", (f"{x}\t{x[::-1]}\t{y}" for x, y in PAIRS))
    with pytest.raises(InputError, match=r"in doubt.*data\.source and data\.target"):
        pairs_of(file, wanted=wanted)
    assert pairs_of(file, wanted=(1, 3)) == PAIRS


def test_unknown_words_above_sentences_may_be_a_header():
    file = write_lines("a.tsv", ["Satz\tÜbersetzung", *map("\t".join, PAIRS)])
    with pytest.raises(InputError, match=r"may be a header or text.*header=true"):
        pairs_of(file)
    assert pairs_of(file, read="header=true") == PAIRS


def test_iwslts_markup_is_no_pair():
    tags = ["<url>http://a.example</url>", "<keywords>a, b</keywords>", "<title>A talk</title>"]
    sides = zip(*PAIRS, strict=True)
    files = [write_lines(f"tags{n}", [*tags, *x[:9], *tags, *x[9:]]) for n, x in enumerate(sides)]
    assert pairs_of(*files) == PAIRS


@pytest.mark.parametrize(
    ("inline", "text"),
    [
        ('<ph type="lb">&lt;br/&gt;</ph>', "Two men"),
        ("<ph>\\t</ph>", "Two men"),
        ('<ph x="1" type="x-tab"/>', "Two men"),
        ('<ph x="1"/>', "Two men"),
        ("<ph>&lt;w:br/&gt;</ph> ", "Two men"),
        ('<bpt i="1">&lt;b&gt;</bpt>', "Twomen"),
    ],
)
def test_a_placeholder_for_a_break_parts_words(inline, text):
    Path("a.tmx").write_bytes(tmx([("Two_men", "b")]).replace(b"_", inline.encode()))
    assert pairs_of("a.tmx") == [[text, "b"]]


def records(*keys, **fixed):
    return [json.dumps(dict(zip(keys, pair, strict=True)) | fixed) for pair in PAIRS]


CHAT = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (['<?xml version="1.0"?>', '<xliff version="1.2">', "\t<file/>", "</xliff>"], "is XLIFF"),
        (['msgid "a"', 'msgstr "b"'], "gettext"),
        ([json.dumps({"messages": CHAT})] * 2, "chat records"),
        (records("instruction", "output", input=""), r"Alpaca.*input is empty.*data\.source"),
        (["source,target", *(f"{x}," for x in LINES)], r"column target, which is empty"),
    ],
    ids=["xliff", "gettext", "chat", "alpaca", "empty column"],
)
def test_what_is_not_read_is_refused_by_name(lines, message):
    with pytest.raises(InputError, match=message):
        pairs_of(write_lines("a", lines))


def test_alpaca_records_are_read_once_their_source_is_named():
    file = write_lines("a.jsonl", records("instruction", "output", input=""))
    assert pairs_of(file, wanted=("instruction", None)) == PAIRS


def test_a_sweep_file_of_wandb_is_named():
    file = write_lines("a.yaml", ["method: bayes", "parameters: {optim.lr: {min: 0, max: 1}}"])
    with pytest.raises(InputError, match=r"W&B sweep file.*`space`"):
        ablatory.sweep(file, dry_run=True)


def test_splits_whose_columns_run_in_opposite_directions_are_refused():
    write_lines("a.tsv", ["en\tde", *map("\t".join, PAIRS[:20])])
    write_lines("b.tsv", ["de\ten", *(f"{y}\t{x}" for x, y in PAIRS[20:])])
    words = "data=files", "data.train=a.tsv", "data.test=b.tsv"
    with pytest.raises(InputError, match=r"en before de.*set data\.source"):
        ablatory.data(*words)
    assert ablatory.data(*words, "data.source=en")["splits"]["test"]["first"][0] == PAIRS[20]
