import re
from dataclasses import replace

import pytest
from builders import REFERENCES, noisy, record_of, row, table

import ablatory
from ablatory.analysis.curves import curve_panels
from ablatory.analysis.statistics import holm
from ablatory.analysis.table import Replicate, Row, StudyTable
from ablatory.metrics import SentenceMean
from ablatory.recipes.seq2seq.outputs import HeldOut, row_of
from ablatory.reports.folder import ReportFolder
from ablatory.reports.legends import legend
from ablatory.reports.main_table import overview
from ablatory.reports.requests import find_contrasts, find_quoted


def test_a_worse_row_is_marked_and_a_copy_or_a_peer_is_not():
    results = table(row("a"), row("copy"), row("peer", seeds=(4, 5, 6)), row("worse", 0.6))
    baseline, *others = (each["metrics"]["bleu"] for each in results["rows"])
    assert baseline["delta"] is baseline["p"] is None
    assert [cell["significant"] for cell in others] == [False, False, True]
    assert [cell["p_adjusted"] for cell in others] == holm([cell["p"] for cell in others])
    assert others[2]["delta"] == pytest.approx(others[2]["mean"] - baseline["mean"])
    assert others[2]["interval"][0] < others[2]["delta"] < others[2]["interval"][1] < 0


def test_one_seed_marks_nothing_and_the_table_says_so():
    results = table(row("a"), row("worse", 0.8, seeds=[1]))
    cell = results["rows"][1]["metrics"]["bleu"]
    assert (cell["p"] < 0.001, cell["significant"], cell["sd"]) == (True, False, None)
    assert overview(results)[2][4] == "<0.001 †"
    assert "†" in legend(results)


@pytest.mark.parametrize(
    "other", [{"references": REFERENCES[::-1]}, {"tokenize": "char"}, {"test_sources": "b"}]
)
def test_rows_scored_differently_are_not_compared(other):
    results = table(row("a", test_sources="a"), row("b", 0.5, **other))
    assert results["rows"][1]["metrics"]["bleu"]["delta"] is None
    assert "not compared" in results["warnings"][0]


def test_another_version_of_sacrebleu_is_named_but_still_compared():
    newer = row("b", 0.5)
    for record in newer.results:
        bleu = record.measurements["bleu"]
        record.measurements["bleu"] = replace(bleu, signature=f"{bleu.method}|version:9")
    results = table(row("a"), newer)
    assert results["rows"][1]["metrics"]["bleu"]["significant"]
    assert "versions of sacrebleu" in results["warnings"][0]


CONTEXT = {"hardware": "a", "precision": "32-true", "libraries": {"torch": "2"}}
FALLING = [{"update": 50, "valid/loss": 3.0}, {"update": 100, "valid/loss": 2.0}]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"train": {"parameters": 1040, "epochs": 2}}, None),
        ({"code": {"train": {"ablatory": "a", "mine": "b"}}}, None),
        ({"train": {"parameters": 1060, "epochs": 2}}, "6% more parameters"),
        ({"rate": 0.2}, "identical outputs"),
        ({"seeds": (4, 4)}, "Seeds of 'b' gave identical"),
        ({"seeds": (4,)}, "Only one seed in 'b'"),
        ({"curve": FALLING}, None),
        ({"curve": FALLING[1:]}, "validated only at their end"),
        ({"cut": {"test": 3}}, "3 of 80 test sources were cut"),
        ({"dropped": {"too_long": 5}}, "dropped: 5 too long"),
        ({"outputs": {"empty": 4}}, "outputs of a run are empty: up to 4"),
        ({"context": CONTEXT | {"devices": 2}}, "different numbers of devices"),
        ({"context": CONTEXT | {"libraries": {"torch": "3"}}}, "different versions of torch"),
        ({"seen_in_training": 2}, "2 of 80 test sources"),
        ({"context": CONTEXT | {"hardware": "b"}}, "different hardware"),
        ({"context": CONTEXT | {"precision": "bf16-mixed"}}, "different precisions"),
        ({"code": {"train": {"ablatory": "b"}}}, "versions of the code"),
    ],
)
def test_warnings(changes, warning):
    found = table(row("a"), row("b", **{"rate": 0.3} | changes))["warnings"]
    assert [warning in text for text in found] == ([True] if warning else [])


def watching(score, *values):
    return [
        {"update": 50 * number, "valid/loss": 2.0, f"valid/{score}": value}
        for number, value in enumerate(values, 1)
    ]


AT, CTC = {"_target_": "a.At", "provides": ["stepwise"]}, {"_target_": "a.Ctc"}


@pytest.mark.parametrize(
    ("size", "decoder", "watched", "scores"),
    [
        (50, AT | {"_target_": "a.Lstm"}, ("loss", "loss"), ["loss"]),
        (90, AT, ("loss", "loss"), ["loss", "loss"]),
        (50, CTC, ("loss", "loss"), ["loss", "loss"]),
        (50, CTC, ("bleu", "chrf"), ["loss", "loss"]),
        (90, CTC, ("bleu", "bleu"), ["bleu"]),
    ],
)
def test_losses_that_do_not_compare_share_no_axis(size, decoder, watched, scores):
    first = row("a", vocabulary=50, curve=watching(watched[0], 3, 2))
    second = row("b", 0.3, vocabulary=size, curve=watching(watched[1], 4, 2))
    for each, own in ((first, AT), (second, decoder)):
        each.replicates[0].config = {"decoder": own}
    panels = curve_panels(StudyTable("name", None, "bleu", [first, second]))
    assert [panel.score.split()[1].lower() for panel in panels] == scores
    assert len({panel.title for panel in panels}) == len(panels)


@pytest.mark.parametrize(
    ("ahead", "behind", "is_in_doubt"),
    [
        ((29, 30), (15, 26), True),
        ((20, 30), (16, 26), False),  # both are still gaining, and alike
        ((29, 30), (20, 22), False),  # too far behind
        ((15, 30), (25, 26), False),  # it has been overtaken for good
    ],
)
def test_the_order_is_in_doubt_only_where_a_row_is_catching_up(ahead, behind, is_in_doubt):
    first, second = (
        {"curve": watching("bleu", *x), "valid": {"bleu": x[1]}} for x in (ahead, behind)
    )
    found = table(row("a", **first), row("b", 0.3, **second))["warnings"]
    assert ["'b' was still catching up with 'a'" in x for x in found] == [True] * is_in_doubt


@pytest.mark.parametrize(
    ("epochs", "step", "said"),
    [
        ((1, 1), "train", "lasted 1 epoch."),
        ((2, 2.001), "train", "lasted 2 epochs."),
        ((6, 0.25), "train", "lasted 0.25 to 6 epochs, by row."),
        ((6, 0.25), "finetune", "lasted 6 epochs."),
    ],
)
def test_the_legend_says_how_long_training_lasted(epochs, step, said):
    first, second = ({"parameters": 1000, "epochs": each} for each in epochs)
    results = table(row("a", train=first), row("b", 0.3, train=second, code={step: {}}))
    assert said in legend(results)


@pytest.mark.parametrize(
    ("cut", "where"),
    [("abcd", ""), ("cd", ", in 'y'"), ("acd", ", in 'a', 'y'"), ("d", ", in 'd'")],
)
def test_a_flaw_in_the_data_names_the_rows_or_columns_that_have_it(cut, where):
    rows = [
        replace(row(label, rate, cut={"test": 3 * (label in cut)}), column=column)
        for label, column, rate in zip("abcd", "xxyy", (0.2, 0.3, 0.2, 0.3), strict=True)
    ]
    assert table(*rows)["warnings"] == [
        f"3 of 80 test sources were cut to data.max_length tokens{where}."
    ]


def test_a_lead_sentence_is_not_counted_among_the_runs():
    lead = Row("lead", [Replicate("lead", None, result=record_of(REFERENCES, REFERENCES))])
    results = table(row("a"), Row("b", [Replicate("r1", 1)]), lead)
    assert "This table is partial: 1 of 4 runs have not finished." in results["warnings"]


def test_without_a_baseline_nothing_is_compared():
    gaps = Row("a", [Replicate("r1", 1, error="diverged"), Replicate("r2", 2)])
    results = table(gaps, row("b"))
    assert results["rows"][1]["metrics"]["bleu"]["delta"] is None
    assert results["warnings"] == [
        "'a', seed 1, failed and is left out: diverged",
        "This table is partial: 1 of 5 runs have not finished.",
        "The baseline has no finished run, so no row is compared.",
    ]


def test_each_row_gets_its_verdict():
    rows = [row("a", 0.3), row("copy", 0.3), row("peer", 0.3, seeds=(4, 5, 6)), row("good", 0.1)]
    rows += [row("bad", 0.6), row("one", 0.6, [1]), row("apart", references=REFERENCES[::-1])]
    results = table(*rows, Row("broken", [Replicate("r1", 1, error="diverged")]))
    assert [answer["verdict"] for answer in results["answers"]] == [
        *("baseline", "identical", "not distinguishable", "better", "worse", "one seed"),
        *("not compared", "missing"),
    ]
    low, high = results["rows"][2]["metrics"]["bleu"]["interval"]
    missed = f"could have missed a gain of up to {high:.2f} or a loss of up to {-low:.2f}."
    assert results["answers"][2]["text"].endswith(missed)


class Errors(SentenceMean):
    lower_is_better = True

    def sentence(self, hypothesis, references):
        return hypothesis.split().count("x") / 100


def test_where_lower_is_better_a_fall_is_a_gain_and_a_small_scale_gets_digits():
    test, metrics = HeldOut([], [REFERENCES]), {"errors": Errors(None)}
    rows = [
        row_of(label, [noisy(rate, seed) for seed in (1, 2, 3)], test, metrics, "")
        for label, rate in (("a", 0.4), ("b", 0.1))
    ]
    folder = ReportFolder.named("own")
    results = folder.write(StudyTable("own", None, "errors", rows), {})
    assert results["answers"][1]["verdict"] == "better"
    header, first, second = overview(results)
    assert (header[2], first[2].best, second[2].best) == ("errors ↓", False, True)
    assert re.fullmatch(r"0\.\d{4} ± 0\.\d{4}", second[2])
    assert ablatory.report("own") == results


def in_column(column, *rows):
    return [replace(x, label=f"{x.label} ({column})", line=x.label, column=column) for x in rows]


def test_each_column_has_its_own_baseline():
    other = {"references": REFERENCES[::-1]}
    left, right = [row("a"), row("b", 0.5)], [row("a", 0.5, **other), row("b", **other)]
    results = table(*in_column("left", *left), *in_column("right", *right))
    alone = [x["metrics"]["bleu"] for rows in (left, right) for x in table(*rows)["rows"]]
    together = [x["metrics"]["bleu"] for x in results["rows"]]
    assert [x["interval"] for x in together] == [x["interval"] for x in alone]
    assert [together[at]["p_adjusted"] for at in (1, 3)] == holm([alone[at]["p"] for at in (1, 3)])
    assert results["warnings"] == []
    header, *lines = overview(results)
    assert (header[1::2], [line[0] for line in lines]) == (["left", "right"], ["a", "b"])
    assert [[cell.best for cell in line[1::2]] for line in lines] == [[True, False], [False, True]]


def test_a_contrast_is_the_test_that_another_baseline_would_give():
    rows = [row("a"), row("b", 0.3), row("c", 0.4), row("apart", references=REFERENCES[::-1])]
    contrasts = find_contrasts([["b", 3], ["b", "a"], ["c", "apart"]], rows)
    tested, apart = table(*rows, contrasts=contrasts)["contrasts"]
    expected = table(*rows[1:3])["rows"][1]["metrics"]["bleu"]
    assert tested["metrics"]["bleu"]["interval"] == expected["interval"]
    assert tested["metrics"]["bleu"]["p_adjusted"] > expected["p_adjusted"]
    assert apart["metrics"]["bleu"]["p"] is None


def test_an_unfinished_row_is_named_once_however_many_contrasts_it_is_in():
    rows = [row("a"), row("b", 0.3), row("c")]
    rows[2].replicates[:] = [replace(each, result=None) for each in rows[2].replicates]
    answers = table(*rows, contrasts=find_contrasts([["b", "c"]], rows))["answers"]
    assert [each["text"] for each in answers[2:]] == ["c has no finished run yet."]


def test_a_quoted_figure_is_marked_and_neither_tested_nor_best():
    rows = [row("a"), row("b", 0.3)]
    results = table(*rows, quoted=find_quoted({"Wu": {"bleu": 99.5}}, [], ["bleu", "chrf"]))
    *_, quoted = overview(results)
    assert (quoted[:5], quoted[2].best) == (["Wu ‡", "–", "99.5", "–", "–"], False)
    assert results["rows"] == table(*rows)["rows"]
    assert "‡" in legend(results)


def test_main_effects_and_interactions_of_a_grid():
    rates = {("1", "p"): 0.1, ("1", "q"): 0.2, ("2", "p"): 0.3, ("2", "q"): 0.7}
    rows = [replace(row(x + y, rate), levels={"x": x, "y": y}) for (x, y), rate in rates.items()]
    results = table(*rows)
    a, b, c, d = (each["metrics"]["bleu"]["mean"] for each in results["rows"])
    effects = [each["delta"] for each in results["main_effects"]]
    assert effects == pytest.approx([(c + d - a - b) / 2, (b + d - a - c) / 2])
    [interaction] = results["interactions"]
    assert interaction["excess"][0] == pytest.approx([(a - b - c + d) / 4, (b + c - a - d) / 4])
    assert table(*rows[:3])["main_effects"] == []


def test_a_row_that_is_not_trained_adds_no_seed_noise_and_keeps_the_others():
    fixed = row("lead", 0.6, seeds=[1])
    fixed.replicates[0].seed = None
    twice = replace(fixed, replicates=[replace(fixed.replicates[0], seed=n) for n in (1, 2)])
    twice.replicates.append(replace(twice.replicates[0], seed=3))
    ours, expected = (table(row("a"), x)["rows"][1]["metrics"]["bleu"] for x in (fixed, twice))
    assert (ours["interval"], ours["significant"]) == (pytest.approx(expected["interval"]), True)
