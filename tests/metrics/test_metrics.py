import csv

import numpy as np
import pytest
import sacrebleu
from builders import REFERENCES, config_of, noisy
from hypothesis import given
from hypothesis import strategies as st

import ablatory
from ablatory.metrics import Bleu, Conventions, Ter, conventions_for

LATIN = Conventions("13a", ideographic=False)
LINE = st.lists(st.sampled_from(["a", "b", "cat", "Cat,"]), max_size=7).map(" ".join)
CHINESE = ["今天天气很好，我们去公园散步。", "他昨天买了一本很有意思的书。"]


def metric(name):
    return config_of().metrics[name].build(LATIN)


@pytest.mark.parametrize("name", ["bleu", "chrf", "ter"])
@given(rows=st.lists(st.tuples(LINE, LINE, LINE), min_size=1, max_size=4))
def test_the_score_is_sacrebleus(name, rows):
    hypotheses, *references = map(list, zip(*rows, strict=True))
    expected = getattr(sacrebleu, f"corpus_{name}")(hypotheses, references).score
    assert metric(name)(hypotheses, references).score == pytest.approx(expected)


@pytest.mark.parametrize("name", ["bleu", "chrf", "ter"])
def test_a_resample_scores_as_the_corpus_that_it_stands_for(name):
    outputs, drawn = noisy(0.3, 0)[:4], [0, 0, 0, 3]
    resampled = metric(name)(outputs, [REFERENCES[:4]]).resampled(np.array([[3.0, 0, 0, 1]]))
    direct = metric(name)([outputs[i] for i in drawn], [[REFERENCES[i] for i in drawn]])
    assert resampled[0] == pytest.approx(direct.score)


@pytest.mark.parametrize("name", ["bleu", "chrf", "ter"])
def test_a_missing_reference_gives_both_counts(name):
    with pytest.raises(ablatory.InputError, match="3 outputs, but 2 references"):
        metric(name)(REFERENCES[:3], [REFERENCES[:2]])


def test_one_right_output_of_three_is_far_from_perfect():
    assert metric("bleu")([REFERENCES[0], "x y z w", "x y z w"], [REFERENCES[:3]]).score < 50


@pytest.mark.parametrize("language", ["zh", "zh-CN", "cmn", "cn", "en-zh", None])
def test_chinese_is_split_into_characters(language):
    conventions = conventions_for(language, False, CHINESE)
    outputs = [CHINESE[0].replace("今", "明"), CHINESE[1]]
    measured = Bleu(conventions)(outputs, [CHINESE])
    assert "tok:zh" in measured.signature
    assert measured.score == pytest.approx(
        sacrebleu.corpus_bleu(outputs, [CHINESE], tokenize="zh").score
    )
    assert 0 < Ter(conventions)(outputs, [CHINESE]).score < 10


def test_other_conventions():
    assert conventions_for("de", False, []).tokenize == "13a"
    assert conventions_for("de", True, []).tokenize == "none"
    assert conventions_for(None, False, ["これは猫です。"]).tokenize in ("char", "ja-mecab")


@pytest.mark.slow
@pytest.mark.parametrize(("pair", "system"), [("en-zh", "HuaweiTSC"), ("en-de", "PROMT")])
def test_published_wmt_scores(real_data, pair, system):
    folder, language = real_data("wmt22-outputs"), pair[-2:]
    with (folder / "published-scores.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["system"] == system]
    stem = f"{folder}/generaltest2022.{pair}"
    ours = ablatory.score(f"{stem}.ref.A.{language}", {system: f"{stem}.hyp.{system}.{language}"})
    found = {f"{name}-A": cell["mean"] for name, cell in ours["rows"][0]["metrics"].items()}
    assert found == pytest.approx({row["metric"]: float(row["score"]) for row in rows}, abs=0.01)
