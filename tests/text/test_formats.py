import gzip
import json
import unicodedata
from collections import Counter
from itertools import islice
from pathlib import Path

import pytest
from builders import config_of, write_lines
from corpus_files import (
    PACKERS,
    WRITERS,
    arrow_table,
    put,
    records,
    rows_of,
    segments,
    tmx,
    workbook,
    zipped,
)
from fuzz_readers import attempts
from hypothesis import given, settings
from hypothesis import strategies as st

from ablatory import InputError
from ablatory.text.corpus import open_corpus, open_files

PAIRS = [("A bear, a cat.", "Ein Bär, eine Katze."), ("NA", "null"), ("No", "Nein"), ("Tea", "茶")]
TSV = "".join(f"{source}\t{target}\n" for source, target in PAIRS)
CSV = 'en,de\n"A bear, a cat.","Ein Bär, eine Katze."\nNA,null\nNo,Nein\nTea,茶\n'

AWKWARD = [*"\"',;|<>&\\[]{}=# \t\u2028\x85", "NA", "null", "&amp;", "1.50", "</seg>", "sep=;"]
LETTERS = st.characters(exclude_categories=["C"])
SENTENCES = (
    st.lists(st.sampled_from(AWKWARD) | LETTERS, min_size=1, max_size=6)
    .map(lambda parts: unicodedata.normalize("NFC", "".join(parts)).strip())
    .filter(bool)
)
CORPORA = st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=5)


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=15)
@given(pairs=CORPORA, packing=st.sampled_from(list(PACKERS)))
def test_what_is_written_in_any_format_reads_back_equal(name, pairs, packing):
    file = put(name + packing, PACKERS[packing](name, WRITERS[name](pairs)))
    assert rows_of(file) == pairs
    assert rows_of([file, file], "data.source=de") == [(y, y) for _, y in pairs]


@given(CORPORA, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"]))
def test_a_file_for_each_side_reads_back_equal(pairs, encoding, ending):
    sides = zip("ab", zip(*pairs, strict=True), strict=True)
    assert rows_of([put(name, ending.join(side), encoding) for name, side in sides]) == pairs


VARIANTS = {
    "plain.tsv": TSV,
    "no extension": TSV,
    "old mac.txt": TSV.replace("\n", "\r"),
    "joined.tsv": TSV.replace("\nNA\t", "\n\ufeffNA\t\ufeff"),
    "decomposed.tsv": unicodedata.normalize("NFD", TSV),
    "语料 1#.tsv": " Source \t TARGET\n" + TSV,
    "title.tsv": f"My corpus, v2\n\nEnglish\tGerman\n{TSV}\t\n\n",
    "header twice.tsv": "en\tde\n" + TSV.replace("\nNo\t", "\nen\tde\nNo\t"),
    "ids.tsv": "".join(f"s{at}\t0.{at}\t{x}\t{y}\n" for at, (x, y) in enumerate(PAIRS)),
    "codes.tsv": "".join(f"en\tde\t{x}\t{y}\n" for x, y in PAIRS),
    "unknown names.tsv": "nr\tSatz\tÜbersetzung\n"
    + "".join(f"{at}\t{x}\t{y}\n" for at, (x, y) in enumerate(PAIRS)),
    "order.tsv": "note\tTARGETTEXT\tsourceText\n" + "".join(f"a {x}\t{y}\t{x}\n" for x, y in PAIRS),
    "origin.tsv": "source\teng\tdeu\n" + "".join(f"{y} news\t{x}\t{y}\n" for x, y in PAIRS),
    "bars.txt": TSV.replace("\t", " ||| "),
    "pipes.txt": TSV.replace("\t", "|"),
    "padded.csv": CSV.replace('","', '" , "').replace("\nNo,", "\n,\n No , "),
    "headless.csv": CSV.removeprefix("en,de\n"),
    "break.csv": CSV.replace("bear, a", "bear,\r\n a"),
    "break.tsv": TSV.replace("Ein Bär, eine Katze.", '"Ein Bär,\neine Katze."'),
    "excel.csv": "sep=;\n" + TSV.replace("\t", ";"),
    "lines.json": "\n\n".join(json.dumps({"src": x, "tgt": y}) for x, y in PAIRS),
    "jq.jsonl": "\n".join(json.dumps(each, indent=1) for each in records(PAIRS)),
    "rows.txt": json.dumps(PAIRS),
    "wrapped.json": json.dumps({"version": 1, "data": records(PAIRS)}),
    "split.json": json.dumps({"columns": ["en", "de"], "index": [0, 1, 2, 3], "data": PAIRS}),
    "columns.json": json.dumps(dict(zip(["en", "de"], zip(*PAIRS, strict=True), strict=True))),
    "pandas.json": json.dumps(
        {key: {at: x[side] for at, x in enumerate(PAIRS)} for side, key in enumerate(["en", "de"])}
    ),
    "inline.tmx": tmx(PAIRS).decode().replace("bear", "<bpt>&lt;b></bpt><hi>be</hi>ar<ept>x</ept>"),
    "titled.xlsx": workbook(notes=[["Read me"]], a=[["Title"], [], ["EN", "DE"], *PAIRS, [None]]),
    "opus.zip": zipped(
        {f"x.de-en.{code}": "\n".join(x[at] for x in PAIRS) for at, code in enumerate(["en", "de"])}
        | {"x.de-en.ids": "1"}
    ),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_ordinary_variation_gives_the_pairs_of_a_clean_file(name):
    file = put(name, VARIANTS[name])
    assert rows_of(file, "data.source=en", "data.target=de") == PAIRS
    assert name == "opus.zip" or rows_of(file) == PAIRS


@pytest.mark.parametrize(
    "pairs",
    [
        [('"Open', "a"), ("b", 'c"'), ("d", "e")],
        [('"Hi," he said.', '"Hallo."'), ('A 5" nail', "Ein Nagel")],
        [('"Who?" "I."', '"谁？""我。"'), ("a", "b")],
        [("[Applause]", "{Beifall}"), ("<b>", "</b>")],
    ],
)
def test_beside_tabs_quotes_and_brackets_are_text(pairs):
    assert rows_of(write_lines("corpus.txt", map("\t".join, pairs))) == pairs


@pytest.mark.parametrize(
    ("text", "first"),
    [('"say ""a"""\tb\nc\td\n', 'say "a"'), ('"a, b"\t"c, d"\ne\t"f, g"\nh\ti\n', "a, b")],
)
def test_a_spreadsheets_quoting_is_recognised_beside_tabs(text, first):
    assert rows_of(put("a.tsv", text))[0][0] == first


@pytest.mark.parametrize(
    ("name", "content", "message", "setting", "first"),
    [
        ("a.tsv", "a\tb\nc\tBär\n".encode("cp1252"), "line 2: not UTF-8", "encoding=cp1252", "ab"),
        ("a.tsv", "a\t茶\n".encode("gbk"), "line 1: not UTF-8", "encoding=gb18030", "a茶"),
        ("a.tsv", "a\tb\n".encode("utf-16-le"), "a NUL", "encoding=utf-16-le", "ab"),
        ("a.csv", "a;b,c\nd;e,f\n", "possible separator", "separator=semicolon", ("a", "b,c")),
        ("a.tsv", "a\tb\nen\tde\nc\td\n", "line 2 looks like a header", "header=2", "cd"),
        ("a.tsv", "a\tb\tc\nd\te\nf\tg\n", "line 1 has 3 cells", "skip_bad_rows=true", "de"),
        ("a.tsv", "a\nd\te\nf\tg\n", "line 1 has nothing for", "skip_bad_rows=true", "de"),
        ("a.csv", 'en,de\n"a,b\nc,d\n', "line 2: a quote opens", "quoting=false", ('"a', "b")),
        ("a.tsv", 'a\tb\n"""c"""\td\n"e" f\tg\n', "2 is quoted.*3 is not", "quoting=false", "ab"),
        ("a.jsonl", '{"en": \n["a", "b"]\n', "line 1 is not JSON", "skip_bad_rows=true", "ab"),
        ("a.tsv", "a\tb" + " " * 10**6, "line 1 is too long", "limits.line_length=", "ab"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause_and_the_setting_that_settles_it(
    name, content, message, setting, first
):
    with pytest.raises(InputError, match=f"{name}.*{message}.*data.{setting}"):
        rows_of(put(name, content))
    setting += "2000000" * setting.endswith("=")
    assert rows_of(name, f"data.{setting}")[0] == tuple(first)


def test_a_named_encoding_holds_unless_the_file_states_its_own():
    sides = [put("a", "Ã¤\n", "cp1252"), put("b", "Bär\n", "utf-8-sig")]
    assert rows_of(sides, "data.encoding=cp1252") == [("Ã¤", "Bär")]
    declared = '<?xml version="1.0" encoding="GBK"?>' + tmx([("Tea", "茶")]).decode()
    assert rows_of(put("a.tmx", declared, "gbk")) == [("Tea", "茶")]


LAUGHS = "".join(f'<!ENTITY e{at} "{f"&e{at - 1};" * 10}">' for at in range(1, 10))
BAD = {
    "deep.json": ("[" * 10**5, "recursion depth"),
    "deep.jsonl": ('{"a":' * 101 + "1" + "}" * 101 + "\n{}", "line 1 is nested too deeply"),
    "laughs.tmx": (
        f'<!DOCTYPE tmx [<!ENTITY e0 "ha">{LAUGHS}]><tmx>&e9;</tmx>',
        "expands too far.*data.limits.xml_entity_length=10000",
    ),
    "outside.tmx": ('<!DOCTYPE tmx [<!ENTITY e SYSTEM "b.txt">]><tmx>&e;</tmx>', "'e' not defined"),
    "bomb.tsv.gz": (
        gzip.compress(b"a\tb" + b" " * 2**16 + b"\n") * 1000,
        "decompression_ratio=200",
    ),
    "bomb.xlsx": (zipped({"[Content_Types].xml": " " * 10**7}), "decompression_ratio=200"),
    "cut.json": (json.dumps(records(PAIRS))[:-1], "cannot be read.*line 1"),
    "cut.tmx": (tmx(PAIRS)[:-9], "cannot be read.*line 1"),
    "cut.sgm": (f"<srcset><doc>{segments(PAIRS, 0)}", "cut short"),
    "open.sgm": ("<srcset>\n<seg>a\n<seg>b</seg></srcset>", "line 2: <seg> and </seg>"),
    "cut.parquet": (b"PAR1\x15", "cannot be read"),
    "cut.zip": (zipped({"a.tsv": TSV})[:-9], "cannot be read"),
    "two.zip": (zipped({"a.tsv": TSV, "b.tsv": TSV}), "2 files.*name one: two.zip#a.tsv"),
    "two.xlsx": (workbook(a=PAIRS, b=PAIRS), "name one: two.xlsx#a"),
    "a.tar": (b"a" * 257 + b"ustar\0", "a tar archive"),
    "half.json": ('[["a", "\\ud83d"]]', r"record 1 holds U\+D83D"),
    "one side.txt": ("One, two.\nThree.\n", r"\[source_file,target_file\]"),
    "three.csv": ("en,de,fr\na,b,c\n", "in doubt.*en, de, fr; set data.source"),
    "empty.tsv": ("", "which is empty"),
}


@pytest.mark.parametrize("name", BAD)
def test_what_cannot_be_read_is_refused_with_its_cause(name):
    content, message = BAD[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        rows_of(put(name, content))


def test_a_long_json_list_is_read_across_blocks():
    pairs = [(f"{at} " + "ä" * (at % 90), str(at)) for at in range(4000)]
    text = json.dumps([{"source": x.strip(), "target": int(y)} for x, y in pairs])
    assert rows_of(put("a.json", text), "data.limits.line_length=999") == [
        (source.strip(), target) for source, target in pairs
    ]


COLUMNS = "id,en-US,German,fr-FR,fr-CA,other\n1,a,b,c,d,e\n"


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("source=eng target=de", "ab"),
        ("source=german target=fr-CA", "bd"),
        ("source=4 target=2", "ca"),
        ("source=en target=de references=[other]", "abe"),
        ("source=en target=fr", "target in fr in doubt"),
        ("source=en target=Germn", "did you mean 'German'"),
        ("source=en target=2", "one column of a.csv"),
        ("source=other target=other", "one column of a.csv"),
        ("source=en target=9", "no column 9"),
    ],
)
def test_columns_are_found_by_language_name_or_position(overrides, expected):
    words = [f"data.{each}" for each in overrides.split()]
    if " " not in expected:
        assert rows_of(put("a.csv", COLUMNS), *words) == [tuple(expected)]
        return
    with pytest.raises(InputError, match=expected):
        rows_of(put("a.csv", COLUMNS), *words)


def test_a_column_in_another_language_is_never_taken_by_position():
    with pytest.raises(InputError, match="no target in 'fr'"):
        rows_of(put("a.csv", CSV), "data.source=en", "data.target=fr")
    stated = put("b.csv", "sourceLang,targetLang,source,target\nen,de,a,b\n")
    assert rows_of(stated, "data.source=de", "data.target=en") == [("b", "a")]


def test_several_references_are_the_same_in_any_form():
    expected = [("a", "b", "c"), ("d", "e")]
    sides = [
        write_lines(f"t.{name}", x) for name, x in {"en": "ad", "de": "be", "2": ["c", ""]}.items()
    ]
    lists = [{"source": "a", "target": ["b", "c"]}, {"source": ["d"], "target": ["e"]}]
    assert rows_of(sides) == expected
    assert rows_of(put("a.csv", "src,ref1,ref2\na,b,c\nd,e,\n")) == expected
    assert rows_of(put("a.json", json.dumps(lists))) == expected
    assert rows_of(["a.csv#1", "a.csv#ref2"]) == [("a", "c"), ("d", "")]
    assert rows_of("t", "data.source=de", "data.target=en") == [("b", "a"), ("e", "d")]


def test_segments_are_matched_by_their_ids():
    def write(kind, *documents):
        texts = "".join(f'<doc docid="{x}"><seg id="1">{x} & {kind}</seg></doc>' for x in documents)
        return put(f"{kind}.sgm", f"<{kind}set>{texts}</{kind}set>")

    assert rows_of([write("src", *"ab"), write("ref", *"ba")])[0] == ("a & src", "a & ref")
    with pytest.raises(InputError, match="only one of them has segment 1 of document b"):
        rows_of([write("src", *"ab"), write("ref", *"ac")])


def test_units_without_one_of_the_languages_are_counted():
    text = tmx(PAIRS).decode().replace('"de"><seg>Nein', '"fr"><seg>Non')
    data = config_of("data=files", "data.target=de").data
    content = open_files([put("a.tmx", text)], data).content
    assert (content.pairs, content.notes) == (3, ["Rows of a.tmx were left out: 1 missing side."])


def test_no_unusual_line_end_splits_a_sentence_in_any_form():
    pairs = [("a\u2028b", "c\x85d"), ("e\rf", "g\x0ch")]
    sides = [
        write_lines(name, side) for name, side in zip("ab", zip(*pairs, strict=True), strict=True)
    ]
    tables = [
        write_lines(f"a.{x}", map(mark.join, pairs)) for x, mark in (("tsv", "\t"), ("csv", ","))
    ]
    assert [rows_of(each) for each in (sides, *tables)] == [pairs] * 3


def test_stray_blank_lines_are_harmless_only_at_the_end():
    source = write_lines("a", "xy")
    assert rows_of([source, write_lines("b", ["v", "w", "", " "])]) == [("x", "v"), ("y", "w")]
    with pytest.raises(InputError, match=r"a has 2 lines, and b has 3.*data.skip_blank_lines=true"):
        rows_of([source, write_lines("b", ["", "v", "w"])])
    assert rows_of(["a", "b"], "data.skip_blank_lines=true") == [("x", "v"), ("y", "w")]


@pytest.mark.slow
@pytest.mark.parametrize("form", ["saved", "files"])
def test_a_hugging_face_folder_brings_its_own_splits(form, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", Path("cache").resolve())
    splits = {"train": PAIRS[:2], "validation": PAIRS[2:3], "test": PAIRS[3:]}
    tables = {name: datasets.Dataset.from_list(records(pairs)) for name, pairs in splits.items()}
    if form == "saved":
        datasets.DatasetDict(tables).save_to_disk("set")
    for name, table in tables.items() if form == "files" else ():
        table.to_parquet(f"set/{name}.parquet")
    corpus = open_corpus(config_of("data=files", "data.train=set").data)
    assert [list(corpus.train), list(corpus.valid), list(corpus.test)] == list(splits.values())
    assert rows_of("set#train", "data.source=de") == [pair[::-1] for pair in PAIRS[:2]]


def test_a_data_set_on_the_hub_is_asked_for_by_name_and_subset(monkeypatch):
    import datasets

    held = {("wmt/wmt14", "de-en"): {"test": datasets.Dataset(arrow_table(PAIRS))}}
    monkeypatch.setattr(datasets, "load_dataset", lambda *asked: held[asked])
    assert rows_of("hf:wmt/wmt14:de-en") == PAIRS


@pytest.mark.parametrize("parser", ["table", "json", "sgml", "xml"])
def test_a_mutated_file_gives_data_or_a_clear_error(parser, tmp_path):
    outcomes = Counter(outcome for outcome, _ in islice(attempts(parser, 0, tmp_path), 150))
    assert set(outcomes) == {"data", "refused"}


NTREX = "ntrex.newstest2019-"
PUBLISHED = {
    "tico19.en-fr.tmx": 500,
    "tico19.g_en_fr-FR.csv": 336,
    f"{NTREX}src.eng.txt {NTREX}ref.zho-CN.txt": 1997,
    "newstest2017-enfi-src.en.sgm newstest2017-enfi-ref.fi.sgm": 902,
    "wmttest2022.en-zh.all.xml": 121,
    "mafand.en-xho.dev.json": 486,
    "mafand.en-xho.dev.tsv": 486,
    "mafand.en-zul.test.tsv": 998,
    "menyo20k.train.tsv": 800,
    "menyo20k.cc_1_en.txt menyo20k.cc_1_yo.txt": 193,
    "menyo20k.Unsane_movie_transcript_corrected.csv": 774,
    "../tatoeba/cmn.txt": 29_155,
    "../tatoeba/cmn-eng.zip": 22_075,
    "../tatoeba/fra.txt.gz": 142_787,
}


@pytest.mark.slow
@pytest.mark.parametrize("names", PUBLISHED)
def test_a_published_file_gives_its_true_count_with_no_setting(names, real_data, monkeypatch):
    real_data("tatoeba")
    monkeypatch.chdir(real_data("messy"))
    rows = rows_of(names.split(), "data.group_references=false")
    assert len(rows) == PUBLISHED[names]
    assert all(row[0] and row[1] and "\ufeff" not in row[1] for row in rows)


def test_published_files_agree_or_are_refused(real_data, monkeypatch):
    monkeypatch.chdir(real_data("messy"))
    assert rows_of("mafand.en-xho.dev.tsv") == rows_of("mafand.en-xho.dev.json")
    shifted = [f"{NTREX}src.eng.txt", f"{NTREX}ref.vie.txt"]
    with pytest.raises(InputError, match=r"1997 lines.*2042.*skip_blank_lines"):
        rows_of(shifted)
    assert len(rows_of(shifted, "data.skip_blank_lines=true")) == 1997


def test_a_long_json_list_is_streamed_to_the_same_rows(monkeypatch):
    monkeypatch.setattr("ablatory.text.reading.records.HELD_BLOCKS", 1)
    assert rows_of(put("a.json", json.dumps(records(PAIRS)))) == PAIRS
