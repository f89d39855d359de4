from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF

import ablatory
from ablatory.metrics import Bleu, Chrf, Conventions

LINES = st.lists(st.sampled_from([*"aab.(  \t\u3000猫", "a b", "&amp;"]), max_size=14).map("".join)
USUAL = Conventions("13a", ideographic=False)


@pytest.mark.parametrize(
    ("ours", "theirs"), [(Bleu(USUAL), BLEU()), (Chrf(USUAL, word_order=2), CHRF(word_order=2))]
)
@given(rows=st.lists(st.tuples(LINES, LINES, st.none() | LINES), min_size=1, max_size=5))
def test_scoring_in_parts_gives_sacrebleus_score_and_signature(ours, theirs, rows):
    outputs, *references = map(list, zip(*rows, strict=True))
    with patch("ablatory.metrics.translation.AT_ONCE", 2):
        measured = ours(outputs, references)
    assert measured.score == pytest.approx(theirs.corpus_score(outputs, references).score)
    assert measured.signature == str(theirs.get_signature())


@pytest.mark.slow
def test_each_optimiser_run_of_multeval_scores_as_in_sacrebleu(real_data):
    folder = real_data("multeval")
    [reference] = folder.glob("refs.*")
    systems = {name: sorted(folder.glob(f"hyps.*.{name}.*")) for name in ("baseline", "sys1")}
    results = ablatory.score(reference, systems, tokenize="none")

    def lines(file):
        return file.read_text(encoding="utf-8").splitlines()

    scorers = {"bleu": BLEU(tokenize="none", force=True, references=[lines(reference)])}
    for row, files in zip(results["rows"], systems.values(), strict=True):
        expected = [scorers["bleu"].corpus_score(lines(file), None).score for file in files]
        assert row["metrics"]["bleu"]["values"] == pytest.approx(expected, abs=1e-9)
    last = CHRF().corpus_score(lines(files[-1]), [lines(reference)]).score
    assert row["metrics"]["chrf"]["values"][-1] == pytest.approx(last, abs=1e-9)
