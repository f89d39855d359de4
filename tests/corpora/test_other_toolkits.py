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
    with pytest.raises(InputError, match=f"{name}#2"):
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
