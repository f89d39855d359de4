"""Tables from files of outputs."""

import pytest
from builders import REFERENCES, noisy, row, table, write_lines
from sacrebleu.metrics import CHRF

import ablatory


def test_score_makes_the_same_table_from_files():
    systems = {
        label: [write_lines(f"{label}{seed}", noisy(rate, seed)) for seed in (1, 2, 3)]
        for label, rate in (("a", 0.2), ("b", 0.3))
    }
    results = ablatory.score(write_lines("ref", REFERENCES), systems)
    expected = table(row("a"), row("b", 0.3))
    assert [x["metrics"] for x in results["rows"]] == [x["metrics"] for x in expected["rows"]]
    assert ablatory.report(results["report"]) == results
    both = ablatory.score(["ref", "a1"], {"a": "a1"}, metric="ter")
    assert (both["rows"][0]["metrics"]["ter"]["mean"], both["signatures"]["ter"][:7]) == (
        0,
        "nrefs:2",
    )


def test_score_names_a_file_of_the_wrong_length():
    with pytest.raises(ablatory.InputError, match="ref has 80 lines, and short has 79"):
        ablatory.score(write_lines("ref", REFERENCES), {"a": write_lines("short", REFERENCES[1:])})


def test_score_takes_chrf_plus_plus_and_a_users_metric_that_reads_the_sources():
    write_lines("conf/metrics/mine.yaml", ["mine:", "  _target_: my_metric.Share", "  scale: 2"])
    write_lines(
        "my_metric.py",
        [
            "from ablatory.metrics import SentenceMean",
            "class Share(SentenceMean):",
            "    def __init__(self, conventions, scale):",
            "        self.scale = scale",
            "    def sentences(self, hypotheses, references, sources):",
            "        return [self.scale * len(h) / len(s) for h, s in zip(hypotheses, sources)]",
        ],
    )
    outputs, ref = noisy(0.3, 1), write_lines("ref", REFERENCES)
    systems = {"a": ref, "b": write_lines("b", outputs)}
    first, second = ablatory.score(ref, systems, metric=["mine", "chrF++"], src=ref)["rows"]
    assert first["metrics"]["mine"]["mean"] == 2
    assert second["metrics"]["mine"]["interval"][1] < 0
    expected = CHRF(word_order=2).corpus_score(outputs, [REFERENCES]).score
    assert second["metrics"]["chrfpp"]["mean"] == pytest.approx(expected)
