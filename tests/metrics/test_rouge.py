import json

import pytest
from builders import REFERENCES, command_line, noisy, write_lines
from rouge_score.rouge_scorer import RougeScorer

import ablatory
from ablatory.metrics import Conventions, Rouge
from ablatory.metrics.rouge import sentences

KINDS = ("rouge1", "rouge2", "rougeL", "rougeLsum")


def rouge(kind, output, *references, stem=False):
    return Rouge(Conventions("13a", False), kind, stem)([output], [[x] for x in references]).score


@pytest.mark.parametrize("stem", [False, True])
def test_english_equals_stock_rouge_score(stem):
    output = ["The 3 cats weren't running_home (well-fed).", "Dogs barked, loudly!"]
    wanted = ["A dog barks loudly.", "Three well fed cats ran home; 3.5 weren't."]
    stock = RougeScorer(KINDS, use_stemmer=stem).score("\n".join(wanted), "\n".join(output))
    for kind in KINDS:
        assert (
            rouge(kind, " ".join(output), " ".join(wanted), stem=stem) == 100 * stock[kind].fmeasure
        )


@pytest.mark.parametrize(
    "text", ["Кошка спит дома.", "猫在家里睡觉。", "แมวนอนหลับ", "बिल्ली सो रही है।"]
)
def test_any_script_scores_full_marks_against_itself(text):
    assert [rouge(kind, text, text) for kind in KINDS] == [100] * 4


def test_words_in_other_scripts():
    assert rouge("rouge1", "Müller", "M ller") == 0
    assert rouge("rouge1", "基于LSTM的", "基于GRU的。") == 75
    assert rouge("rouge1", "बिल्ली सो", "बिल्ला सो") == 50


def test_the_order_of_sentences_matters_to_rouge_l_alone():
    for first, second in (
        ("It rains. ", "We stay in. "),
        ("下雨了。", "我们在家。"),
        ("有3.5个.", "我们在家."),
    ):
        texts = first + second, second + first
        assert rouge("rougeLsum", *texts) == 100 > rouge("rougeL", *texts)


def test_the_best_reference_counts_and_a_missing_one_does_not():
    assert rouge("rouge1", "a b", "c d", "a x", None) == 50


def test_score_takes_rouge():
    system = {"one": write_lines("one", noisy(0.5, seed=0))}
    results = ablatory.score(write_lines("ref", REFERENCES), system, metric=["rougeL", "ROUGE-1"])
    assert list(results["signatures"]) == ["rougeL", "rouge1"]
    assert 40 < results["rows"][0]["metrics"]["rouge1"]["mean"] < 60


@pytest.mark.slow
def test_another_process_gives_the_same_means_and_intervals():
    systems = {name: write_lines(name, noisy(0.5, seed)) for seed, name in enumerate("ab")}
    ours = ablatory.score(write_lines("ref", REFERENCES), systems, metric="rougeL")["rows"]
    done = command_line("score", "--ref=ref", "--system", "a=a", "b=b", "--metric=rougeL", "--json")
    assert json.loads(done.stdout)["rows"] == ours
    assert ours[1]["metrics"]["rougeL"]["interval"]


def test_latex_holds_no_line_break():
    assert sentences(r"We bound $\nabla f$ if $x \neq y$.\nnext") == [
        r"We bound $\nabla f$ if $x \neq y$.",
        "next",
    ]
