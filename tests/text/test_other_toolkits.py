"""Outputs and references as other toolkits write them score as the plain files do."""

import csv
import json
import os
import random

import pytest
from builders import REFERENCES, noisy, write_lines
from sacrebleu.metrics import BLEU

import ablatory
from ablatory import InputError
from ablatory.cli.main import main

OUTPUTS, SECOND = noisy(0.3, 1), noisy(0.2, 2)
SOURCES = [f"{at} {line[::-1]}" for at, line in enumerate(REFERENCES)]
RIGHT = pytest.approx(BLEU().corpus_score(OUTPUTS, [REFERENCES]).score)
AGAINST_BOTH = pytest.approx(BLEU().corpus_score(OUTPUTS, [REFERENCES, SECOND]).score)
NUMBERED = random.Random(0).sample(list(enumerate(OUTPUTS)), len(OUTPUTS))


@pytest.fixture(autouse=True)
def plain_files():
    for name, lines in {"ref": REFERENCES, "out": OUTPUTS, "src": SOURCES}.items():
        write_lines(name, lines)


def bleu(ref="ref", system="out", **options):
    [row] = ablatory.score(ref, {"a": system}, metric="bleu", **options)["rows"]
    return row["metrics"]["bleu"]["mean"]


def table(name, columns):
    rows = list(zip(*columns.values(), strict=True))
    if name.endswith(".jsonl"):
        return write_lines(name, (json.dumps(dict(zip(columns, x, strict=True))) for x in rows))
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *rows])
    return name


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize(
    "names",
    [
        "en de generated",
        "prompt label predict",
        "src ref mt",
        "input expected output",
        "document summary generated_summary",
        "Source Ground_Truth Model_Output",
        "text gold translation",
        "en de mt_output",
    ],
)
def test_the_usual_names_of_references_and_outputs_are_known(names, name):
    columns = dict(zip(names.split(), [SOURCES, REFERENCES, OUTPUTS], strict=True))
    assert bleu(table(name, columns), name) == bleu(name, "out") == bleu("ref", name) == RIGHT


def test_outputs_are_never_taken_for_references():
    for columns in ({"source": SOURCES, "prediction": OUTPUTS}, {"hypothesis": OUTPUTS}):
        with pytest.raises(InputError, match="leaves the target in doubt"):
            bleu(table("a.csv", columns))


def fairseq_log():
    yield "2024-01-01 | INFO | fairseq_cli.generate | loading model"
    for at, line in NUMBERED:
        yield from (f"S-{at}\t{SOURCES[at]}", f"T-{at}\t{REFERENCES[at]}")
        for score, text in ((-0.5, line), (-0.9, "a worse candidate")):
            yield f"H-{at}\t{score}\t{text.replace('a', 'a@@ ')}"
            yield from (f"D-{at}\t{score}\t{text}", f"P-{at}\t-0.1 -0.2")
    yield "Generate test with beam=5: BLEU4 = 1.00"


DECODED = {
    "log": list(fairseq_log()),
    "D lines": [f"D-{at}\t-0.25\t{line}" for at, line in NUMBERED],
    "H lines": [f"H-{at}\t-1e-05\t{line}" for at, line in NUMBERED],
    "n-best": [
        f"{at} ||| {text} ||| F0= {score} ||| {score}"
        for at, line in enumerate(OUTPUTS)
        for score, text in ((-3.5, "a worse candidate"), (-1.5, line))
    ],
    "alignments": [f"{line} ||| 0-0 1-2" for line in OUTPUTS],
    "word scores": [f"{line} ||| WordScores= -0.1 -2.0" for line in OUTPUTS],
}


@pytest.mark.parametrize("name", ["decoded.txt", "decoded.tsv"])
@pytest.mark.parametrize("form", DECODED)
def test_a_decoders_own_lines_are_read_in_any_order(form, name):
    assert bleu(system=write_lines(name, DECODED[form])) == RIGHT


def test_fairseqs_log_holds_a_whole_test_and_a_gap_in_it_is_named():
    assert bleu(log := write_lines("log", DECODED["log"]), log, src=log) == RIGHT
    with pytest.raises(InputError, match="no line for sentence 7"):
        bleu(system=write_lines("gap", (x for x in DECODED["D lines"] if "D-7\t" not in x)))
    late = write_lines("late", (x for x in DECODED["log"] if "-0\t" not in x[:4]))
    with pytest.raises(InputError, match="no line for sentence 0"):
        bleu(late, late)
    with pytest.raises(InputError, match="in two places"):
        bleu(system=write_lines("twice", DECODED["D lines"] * 2))


def test_outputs_may_come_through_a_pipe():
    reading, writing = os.pipe()
    with os.fdopen(writing, "w", encoding="utf-8") as pipe:
        pipe.write("\n".join(DECODED["D lines"]))
    assert bleu(system=f"/dev/fd/{reading}") == RIGHT
    os.close(reading)


def test_a_blank_line_in_a_further_file_is_no_reference():
    short = [" ".join(line.split()[:2]) for line in OUTPUTS]
    some = [line if at % 3 else None for at, line in enumerate(SECOND)]
    found = bleu(["ref", write_lines("more", [x or "" for x in some])], write_lines("a", short))
    assert found == pytest.approx(BLEU().corpus_score(short, [REFERENCES, some]).score)


@pytest.mark.parametrize("name", ["refs.txt", "refs.tsv"])
def test_references_beside_tabs_are_asked_about(name):
    write_lines(name, map("\t".join, zip(REFERENCES, SECOND, strict=True)))
    with pytest.raises(InputError, match=f"{name}#"):
        bleu(name)
    assert bleu([f"{name}#1", f"{name}#2"]) == AGAINST_BOTH


def test_a_row_for_each_reference_is_asked_about():
    table("a.csv", {"source": SOURCES * 2, "reference": REFERENCES + SECOND})
    with pytest.raises(InputError, match=r"160 rows for 80 sources.*--read group_references=true"):
        bleu("a.csv")
    for outputs in ("out", write_lines("twice", OUTPUTS * 2)):
        assert bleu("a.csv", outputs, read="group_references=true") == AGAINST_BOTH

    words = "data=files", f"data.train={table('b.csv', {'en': OUTPUTS, 'de': OUTPUTS})}"
    with pytest.raises(InputError, match=r"data\.group_references=true"):
        ablatory.data(*words, "data.test=a.csv")
    test = ablatory.data(*words, "data.test=a.csv", "data.group_references=true")["splits"]["test"]
    assert (test["pairs"], test["references"]) == (80, 2)
    table("a.csv", {"source": SOURCES + SOURCES[:5], "reference": REFERENCES + SECOND[:5]})
    assert ablatory.data(*words, "data.test=a.csv")["splits"]["test"]["pairs"] == 85


SUMMARIES = [(["mr. li left", "the shop shut"], ["the shop shut early", "mr. li left it"])] * 3


@pytest.mark.parametrize("form", ["<t> {} </t> ", "{}<n>", "{}<q>", "{}\n", "{}\\n"])
def test_marks_between_a_summarys_sentences_end_them_and_are_no_words(form):
    from rouge_score.rouge_scorer import RougeScorer

    kinds = ["rouge1", "rouge2", "rougeL", "rougeLsum"]
    ours, theirs = (["".join(map(form.format, x[side])) for x in SUMMARIES] for side in (0, 1))
    file = table("a.jsonl", {"prediction": ours, "highlights": theirs})
    results = ablatory.score(file, {"a": file}, metric=kinds)
    stock = RougeScorer(kinds).score(*("\n".join(x) for x in reversed(SUMMARIES[0])))
    found = {kind: cell["mean"] for kind, cell in results["rows"][0]["metrics"].items()}
    assert found == pytest.approx({kind: 100 * stock[kind].fmeasure for kind in kinds})
    assert found["rougeLsum"] > found["rougeL"]
    assert results["warnings"] == []


def test_score_takes_a_metrics_settings(capsys):
    files = ["--ref", write_lines("ref", ["cats running"]), "--system"]
    files += [f"a={write_lines('out', ['cat runs'])}", "--metric", "ROUGE-1"]
    for words, score in (([], 0), (["metrics.rouge1.stem=true"], 100)):
        assert main(["score", "--json", *files, *words]) == 0
        assert json.loads(capsys.readouterr().out)["rows"][0]["metrics"]["rouge1"]["mean"] == score
    for word, message in (("bleu.tokenize=char", "--metric names"), ("rouge1.stm=true", "stem")):
        assert main(["score", *files, f"metrics.{word}"]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("first", "name"), [(0x1780, "Khmer"), (0xE94, "Lao"), (0x1000, "Burmese")]
)
def test_a_script_without_spaces_is_scored_by_character(first, name):
    draws = random.Random(0)
    lines = ["".join(chr(first + draws.randrange(4)) for _ in range(30)) for _ in range(20)]
    outputs = [line[2:] for line in lines]
    files = write_lines("ref", lines), write_lines("out", outputs)
    expected = BLEU(tokenize="char").corpus_score(outputs, [lines]).score
    assert bleu(*files) == bleu(*files, lang=name) == pytest.approx(expected)


COUNT = len(REFERENCES)
PREFACED = [f"Here is the translation: {line}" for line in OUTPUTS]


def cycled(*values):
    return [values[at % len(values)] for at in range(COUNT)]


@pytest.mark.parametrize(
    ("names", "extra", "values"),
    [
        ("source translation prediction", "human", cycled(0, 1, 2, 3, 4)),
        ("question answer prediction", "true", cycled(True, False)),
        ("src ref output", "sys", cycled("Online-B")),
        ("input target output", "model", cycled("a", "b", "c", "d", "e b")),
        ("input target output", "system", cycled(*(f"You are translator {x}." for x in "abcde"))),
        ("input target output", "generation", cycled("greedy")),
        ("source target prediction", "target_label", cycled("formal", "casual")),
        ("source target prediction", "source_labels", cycled([0, 1], [1, 0, 0])),
    ],
)
def test_a_column_that_describes_the_rows_is_no_text(names, extra, values):
    texts = dict(zip(names.split(), [SOURCES, REFERENCES, OUTPUTS], strict=True))
    name = table("a.jsonl", {extra: values} | texts)
    assert bleu(name, name, src=name) == RIGHT


@pytest.mark.parametrize(
    ("role", "columns"),
    [
        ("system", {"en": SOURCES, "de": SECOND, "llama": PREFACED}),
        ("system", {"en": SOURCES, "de": SECOND, "llama": cycled("the the the")}),
        ("system", {"en": SOURCES, "de": SECOND, "llama": cycled("", "", OUTPUTS[0])}),
        ("system", {"source": SOURCES, "target": REFERENCES, "remarks": SECOND}),
        ("system", {"source": SOURCES, "predictions": list(zip(OUTPUTS, SOURCES, strict=True))}),
        ("system", {"source": SOURCES, "output": list(zip(OUTPUTS, SECOND, strict=True))}),
        ("ref", {"article": SOURCES, "abstract": REFERENCES, "summary": OUTPUTS}),
        ("ref", {"text": SOURCES, "title": REFERENCES, "output": SECOND}),
        ("ref", {"de": REFERENCES, "en": SOURCES, "generated": OUTPUTS}),
        ("ref", {"mr": cycled(*SOURCES[:20]), "ref": REFERENCES}),
        ("ref", {"id": cycled(*range(20)), "ref": REFERENCES}),
    ],
)  # fmt: skip
def test_a_table_with_two_readings_is_refused(role, columns):
    with pytest.raises(InputError, match=r"after a #|candidates|group_references"):
        bleu(**{role: table("a.jsonl", columns)})


def test_a_second_reference_in_some_rows_is_asked_for_and_read():
    some = [line if at % 6 == 1 else None for at, line in enumerate(SECOND)]
    for name in ("refs.txt", "refs.tsv"):
        write_lines(name, ("\t".join(filter(None, x)) for x in zip(REFERENCES, some, strict=True)))
        with pytest.raises(InputError):
            bleu(name)
        expected = BLEU().corpus_score(OUTPUTS, [REFERENCES, some]).score
        assert bleu([f"{name}#1", f"{name}#2"]) == pytest.approx(expected)


def test_marians_log_is_read_and_numbered_pairs_are_no_n_best_list():
    logged = (f"[2024-01-01 10:00:00] Best translation {at} : {line}" for at, line in NUMBERED)
    assert bleu(system=write_lines("log", ["[2024-01-01 09:59:00] Loading", *logged])) == RIGHT
    write_lines("pairs", (f"{at} ||| {REFERENCES[at]} ||| {OUTPUTS[at]}" for at in range(COUNT)))
    with pytest.raises(InputError, match="name a column"):
        bleu(system="pairs")
    assert bleu(system="pairs#3") == RIGHT


def test_a_list_of_highlights_is_one_summary():
    halves = [[x[: x.index(" ")], x[x.index(" ") + 1 :]] for x in REFERENCES]
    assert bleu(table("a.jsonl", {"article": SOURCES, "highlights": halves})) == RIGHT


def pairs_in(*words):
    return ablatory.data("data=files", "data.valid=[src,ref]", "data.test=[src,ref]", *words)


@pytest.mark.parametrize(
    "header", [("0", "1"), ("English words/sentences", "French words/sentences")]
)
def test_other_headers_are_no_pair(header):
    name = table("a.csv", dict(zip(header, [OUTPUTS, SECOND], strict=True)))
    first = pairs_in(f"data.train={name}", "data.keep_overlap=true")["splits"]["train"]["first"]
    assert list(first[0]) == [OUTPUTS[0], SECOND[0]]


def test_three_languages_neither_mix_two_corpora_nor_hide_an_unfinished_one():
    for name in ("a.csv", "b.csv"):
        table(name, {"en": SOURCES, "de": REFERENCES, "fr": OUTPUTS})
    with pytest.raises(InputError, match="each hold both sides"):
        pairs_in("data.train=[a.csv,b.csv]", "data.source=en", "data.target=de")
    rows = zip(SOURCES, OUTPUTS, [""] * 50 + REFERENCES[50:], strict=True)
    write_lines("c.tsv", map("\t".join, rows))
    with pytest.raises(InputError, match="position"):
        pairs_in("data.train=c.tsv", "data.source=en", "data.target=de")


def test_a_tsv_file_of_one_column_loses_its_header_and_its_quoting():
    quoted = [[f'{line} "ja"' for line in lines] for lines in (REFERENCES, OUTPUTS)]
    for name, lines in zip(("reference", "prediction"), quoted, strict=True):
        with open(f"{name}.tsv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter="\t").writerows(zip([name, *lines]))
    wanted = BLEU().corpus_score(quoted[1], quoted[:1]).score
    assert bleu("reference.tsv", "prediction.tsv") == pytest.approx(wanted)
    assert bleu(write_lines("a.tsv", REFERENCES), write_lines("b.tsv", OUTPUTS)) == RIGHT


def test_a_list_of_tokens_is_one_sentence_though_a_token_has_a_space():
    tokens = [line.split() for line in REFERENCES]
    tokens[3][:2] = [" ".join(tokens[3][:2])]
    assert bleu(table("a.jsonl", {"reference": tokens})) == RIGHT


def test_the_header_of_one_column_is_found_beside_empty_cells_and_named_below_a_title():
    assert bleu(write_lines("a.tsv", (f"{x}\t" for x in ["reference", *REFERENCES]))) == RIGHT
    titled = write_lines("b.tsv", ["Test set of the lab", "", "reference", *REFERENCES])
    with pytest.raises(InputError, match=r"line 3 looks like a header.*header=3"):
        bleu(titled)


def test_commas_and_lone_words_in_one_column_are_text():
    for lines in (["Ja, das ist gut so", "Question, answer"], ["Das ist gut so", "Summary"]):
        assert bleu(write_lines("a.tsv", lines), write_lines("b", lines)) == pytest.approx(100)
