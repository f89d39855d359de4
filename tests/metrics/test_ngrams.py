import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF

import ablatory
from ablatory.metrics import Bleu, Chrf, Conventions

LINES = st.lists(st.sampled_from([*"aab.(  \t\u3000猫", "a b", "&amp;"]), max_size=14).map("".join)
USUAL = Conventions("13a", ideographic=False)


@pytest.mark.parametrize("metric", [Bleu(USUAL), Bleu(USUAL, "zh"), Chrf(USUAL), Chrf(USUAL, 2)])
@given(pairs=st.lists(st.tuples(LINES, LINES), min_size=1, max_size=5))
def test_counting_by_sorting_gives_sacrebleus_statistics(metric, pairs):
    outputs, reference = map(list, zip(*pairs, strict=True))
    ours = metric(outputs, [reference])
    assert np.array_equal(ours.statistics, metric.by_sacrebleu(outputs, [reference]))
    assert ours.signature == str(metric.scorer.get_signature())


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
