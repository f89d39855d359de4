"""Outputs that were not finished for scoring are named, and get no verdict."""

import random

import pytest
from builders import REFERENCES, noisy, write_lines

import ablatory
from ablatory.metrics.output_faults import find_faults

RAW = [f'"{line.capitalize()}", sagt er über {at}.' for at, line in enumerate(REFERENCES)]
SPOILT = {
    "are tokenised": lambda lines: [x.replace(",", " ,").replace(".", " .") for x in lines],
    "have escapes": lambda lines: [x.replace('"', "&quot;") for x in lines],
    "hold special tokens": lambda lines: [f"<pad> {x}</s>" for x in lines],
    "special tokens such": lambda lines: [f"<start> {x}<end_of_turn>" for x in lines],
    "tokens such as": lambda lines: [f">>de<< {x} [EOS]" for x in lines],
    "a program's values": lambda lines: [x.encode("unicode_escape").decode() for x in lines],
    "as a program's": lambda lines: [str([x]) for x in lines],
    "are in subwords": lambda lines: [f"{x[:3]}@@ {x[3:]}" for x in lines],
    "are lower-cased": lambda lines: [x.lower() for x in lines],
    "wrong encoding": lambda lines: [x.encode().decode("latin-1") for x in lines],
    "are out of order": lambda lines: random.Random(0).sample(lines, len(lines)),
    "fit another line's": lambda lines: [*lines[:60], *lines[61:], "x"],
}


def files(label, rate, spoil=list):
    return [write_lines(f"{label}{x}", spoil(noisy(rate, x, RAW))) for x in (1, 2, 3)]


@pytest.mark.slow
@pytest.mark.parametrize("fault", SPOILT)
def test_faulty_outputs_are_named_and_get_no_verdict_against_clean_ones(fault):
    systems = {"clean": files("a", 0.1), "spoilt": files("b", 0.3, SPOILT[fault])}
    results = ablatory.score(write_lines("ref", RAW), systems | {"worse": files("c", 0.3)})
    assert [x["verdict"] for x in results["answers"]] == ["baseline", "faulty outputs", "worse"]
    [warning] = results["warnings"]
    assert "'spoilt'" in warning
    assert fault in warning
    assert not results["rows"][1]["metrics"]["bleu"]["significant"]
    assert ablatory.report(results["report"]) == results


def test_a_fault_that_all_share_or_that_the_metric_undoes_leaves_the_verdict():
    spoil, ref = SPOILT["are tokenised"], write_lines("ref", RAW)
    worse = files("b", 0.3, spoil)
    for first, metric in ((files("a", 0.1, spoil), "bleu"), (files("c", 0.1), "chrf")):
        results = ablatory.score(ref, {"a": first, "b": worse}, metric=metric)
        assert results["answers"][1]["verdict"] == "worse"
        assert bool(results["warnings"]) == (metric == "bleu")


@pytest.mark.slow
def test_no_published_system_has_a_fault(real_data):
    folder = real_data("wmt22-outputs")
    for file in folder.glob("*.hyp.*"):
        [reference] = folder.glob(f"*.ref.A{file.suffix}")
        outputs, references = (x.read_text().split("\n")[:-1] for x in (file, reference))
        assert find_faults(outputs, references) == []
        assert find_faults(outputs[::-1], references) == ["out of order"]
