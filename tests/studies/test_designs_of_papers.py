"""Parts, screenings, matched sizes and margins, mostly on a function whose effects are known."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import yaml
from builders import packaged_recipe, toy
from scipy import stats

import ablatory
from ablatory.studies.design import design_study
from ablatory.studies.variants import screening, switches

pytestmark = pytest.mark.usefixtures("inline")

KNOWN = """
import numpy as np

def main(config):
    noise = np.random.default_rng([config.seed, config.a, config.b, config.c]).normal(size=2) / 100
    score = 3 * config.a - 2 * config.b + config.get("both", 0) * config.a * config.b
    return {"valid": {"accuracy": 1 + score + noise[0]}, "test": {"accuracy": score + noise[1]}}

def count(config):
    return config.width**2 * (1 + 3 * config.a)
"""
PARTS = {name.upper(): {name: 1} for name in "abc"}


def study(*words, dry_run=False, **file):
    Path("known.py").write_text(KNOWN)
    usual = {"function": "known.main", "base": dict.fromkeys("abc", 0), "seeds": [1, 2, 3]}
    Path("s.yaml").write_text(yaml.safe_dump(usual | file, sort_keys=False, allow_unicode=True))
    return ablatory.study("s.yaml", "logger=none", *words, dry_run=dry_run)


def deltas(cells):
    return [round(cell["delta"], 1) for cell in cells]


def test_leaving_one_out():
    results = study(design="leave_one_out", parts=PARTS, margin=0.1)
    assert [row["label"] for row in results["rows"]] == ["Full model", "− A", "− B", "− C"]
    assert deltas(row["metrics"]["accuracy"] for row in results["rows"][1:]) == [-3, 2, 0]
    assert [x["verdict"] for x in results["answers"]][1:] == ["worse", "better", "equivalent"]
    assert results["answer"].endswith("is worse. '− C' is equivalent, within 0.1.")
    assert ablatory.report("s")["answers"] == results["answers"]


def test_further_rows_follow_those_that_leave_one_out_and_build_on_the_base():
    results = study(design="leave_one_out", parts=PARTS, rows={"Only B": {"b": 1}})
    assert [row["label"] for row in results["rows"]][-2:] == ["− C", "Only B"]
    same = {"All": dict.fromkeys("abc", 1)}
    rows = study(design="leave_one_out", parts=PARTS, rows=same, dry_run=True)["rows"]
    assert rows[-1]["runs"] == rows[0]["runs"]  # and is not refused as an idle part
    assert deltas(row["metrics"]["accuracy"] for row in results["rows"][1:]) == [-3, 2, 0, -3]


def test_each_cumulative_row_is_tested_against_the_one_before_too():
    results = study(design="cumulative", parts=PARTS)
    assert [row["label"] for row in results["rows"]] == ["Base", "+ A", "+ B", "+ C"]
    assert deltas(row["metrics"]["accuracy"] for row in results["rows"][1:]) == [3, 1, 1]
    assert [(x["first"], x["second"]) for x in results["contrasts"]] == [
        ("+ A", "+ B"),
        ("+ B", "+ C"),
    ]
    assert deltas(x["metrics"]["accuracy"] for x in results["contrasts"]) == [-2, 0]
    assert results["answer"].startswith("Against the row before, '+ A' (+")
    assert "'+ C' is not distinguishable" in results["answer"]
    moved = ablatory.report("s", "report.baseline=4", "report.name=moved")
    assert moved["answer"].startswith("Against the baseline")


@pytest.mark.parametrize(("factors", "runs"), [(2, 4), (3, 8), (4, 8), (5, 16), (8, 16), (9, 32)])
def test_a_screening_keeps_main_effects_clear_of_each_other_and_of_pairs(factors, runs):
    rows = screening(switches({str(n): {f"k{n}": 1} for n in range(factors)}))
    signs = np.array([[1 if key == x else -1 for key, x in row.levels.items()] for row in rows])
    assert (len(signs), set(signs[0]), set(signs.sum(0))) == (runs, {-1}, {0})
    assert (signs.T @ signs == runs * np.eye(factors)).all()
    assert not any((signs.T @ (a * b)).any() for a, b in combinations(signs.T, 2))


def test_a_screening_of_eight_parts_is_the_regression_on_16_runs():
    parts = PARTS | {name: {name: 1} for name in "defgh"}
    results = study(design="screening", parts=parts, seeds=[1])
    rows, effects = results["rows"], results["main_effects"]
    assert [row["seeds"] for row in rows] == [[seed] for seed in range(1, 17)]
    assert deltas(effects) == [3, -2, *[0] * 6]
    design = np.array([[1, *(row["levels"][x] == x for x in parts)] for row in rows], float)
    fit, [squares], *_ = np.linalg.lstsq(design, [x["metrics"]["accuracy"]["mean"] for x in rows])
    reach = stats.t.ppf(0.975, 7) * (squares / 7 / 4) ** 0.5
    assert effects[2]["interval"] == pytest.approx([fit[3] - reach, fit[3] + reach])
    assert (len(effects[0]["aliases"]), "B × C × e" in effects[0]["aliases"]) == (7, True)
    assert "'A' (+" in results["answer"]
    assert not any("one seed" in warning for warning in results["warnings"])
    assert ablatory.report("s")["main_effects"] == effects


def test_more_seeds_keep_a_screenings_runs():
    one, two = (
        study(design="screening", parts=PARTS, seeds=seeds, dry_run=True) for seeds in ([1], [1, 2])
    )
    assert [row["runs"] for row in one["rows"]] == [row["runs"][:1] for row in two["rows"]]


def test_seeds_are_added_by_the_spread_on_the_split_that_is_shown():
    Path("noisy.py").write_text(
        "def main(config):\n"
        "    return {'valid': {'f1': config.seed * config.a}, 'test': {'f1': config.a}}\n"
    )
    words = "a=1,2 seed=1,2 study.half_width=0.1 study.max_seeds=4 report.split=valid logger=none"
    rows = ablatory.study(*words.split(), function="noisy.main")["rows"]
    assert [len(row["runs"]) for row in rows] == [4, 4]


def test_reusing_a_report_of_other_runs_is_named():
    study(vary={"a": [0, 1]}, seeds=[1])
    [warning] = study("study.reuse=s", vary={"a": [2, 3]}, dry_run=True)["warnings"]
    assert "s has none of this study's runs" in warning


def test_an_interaction_has_the_interval_of_a_difference_of_differences():
    results = study("both=1.5", "a=0,1", "b=0,1")
    [test] = results["interactions"][0]["tests"]
    assert (test["levels"], round(test["delta"], 1), test["significant"]) == (
        ["a=1", "b=1"],
        1.5,
        True,
    )
    assert not study("a=0,1", "b=0,1")["interactions"][0]["tests"][0]["significant"]


def test_equivalence_is_two_one_sided_tests():
    rows = study("c=0,1", margin=0.02)["rows"]
    first, second = (np.array(row["metrics"]["accuracy"]["values"]) for row in rows)
    ends = [(0.02, "greater"), (-0.02, "less")]
    ps = [
        stats.ttest_ind(second + x, first, equal_var=False, alternative=y).pvalue for x, y in ends
    ]
    assert rows[1]["metrics"]["accuracy"]["p_equivalent"] == pytest.approx(max(ps))


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ({"parts": {"A": {"a": 1}, "B": {"a": 2}}}, "'A' and 'B' both set a"),
        ({"parts": {"A": {"a": 0}, "B": {"b": 1}}}, "the part 'A' changes nothing"),
        ({"parts": {}}, "needs `parts`"),
        ({"rows": {"− A": {"b": 1}}}, "two rows are called '− A'"),
        ({"design": "cumulative", "rows": {"B": {"b": 1}}}, "only leave_one_out takes both"),
        ({"design": None}, "`parts` need a design"),
        ({"design": "screening", "parts": {f"p{n}": {f"k{n}": 1} for n in range(17)}}, "in turns"),
        ({"design": "screening", "vary": {"d": [1, 2, 3]}}, "two levels of each factor"),
        ({"design": "screening", "report": {"columns": ["p"]}}, "leave delta and p out"),
        ({"margin": 0.1, "seeds": [1]}, "needs the noise of the seeds"),
        ({"match": "a"}, "count_with"),
        ({"groups": {"G": ["− A"], "H": ["− A"]}}, "two groups"),
        ({"report": {"settings": ["aa"]}}, "report.settings"),
    ],
)
def test_a_design_that_cannot_work_is_refused_before_any_run(file, message):
    with pytest.raises(ablatory.InputError, match=message):
        study(**{"design": "leave_one_out", "parts": PARTS} | file)
    assert not list(Path().glob("runs/steps/*"))


def test_a_margin_that_the_test_set_cannot_resolve_is_named(capsys):
    ablatory.study(*toy("attention.heads=1,2", "seed=1,2", "study.margin=0.5"), dry_run=True)
    assert "With 15 sentences and 2 seeds" in capsys.readouterr().err


@pytest.mark.parametrize(("heads", "is_named"), [("1,2", False), ("1,2,4,8", True)])
def test_more_comparisons_need_a_wider_margin_on_the_split_that_is_shown(heads, is_named, capsys):
    words = f"attention.heads={heads}", "seed=1,2", "study.margin=4", "report.split=valid"
    ablatory.study(*toy(*words), dry_run=True)
    assert ("With 12 sentences" in capsys.readouterr().err) == is_named


def test_a_screening_leads_with_its_effects_and_names_a_hopeless_margin():
    results = study(design="screening", parts=PARTS, seeds=[1], margin=1e-6)
    assert any("within the margin of 1e-06" in each for each in results["warnings"])
    paper = Path(results["report"], "table.tex").read_text()
    assert paper.index("{tab:s-factors}") < paper.index("{tab:s}")
    assert "one-sided" not in paper


def test_a_mark_among_the_contrasts_is_explained_without_a_column_of_tests():
    layout = {"columns": ["row", "accuracy"]}
    results = study(design="cumulative", parts=PARTS, margin=0.1, report=layout)
    assert "≈ Within ± 0.1 in accuracy" in Path(results["report"], "report.md").read_text()


def test_a_validation_table_without_validation_scores_is_refused():
    Path("bare.py").write_text("def main(config): return {'test': {'accuracy': config.seed}}")
    first = study("a=0,1", function="bare.main")
    with pytest.raises(ablatory.InputError, match="finds no validation scores"):
        ablatory.report(first["report"], "report.split=valid")
    assert ablatory.report(first["report"])["rows"] == first["rows"]


def test_matching_a_model_of_the_users_own():
    file = {"match": "width", "count_with": "known.count"}
    rows = study("width=100", "a=0,1", dry_run=True, **file)["rows"]
    assert [(x["parameters"], x["matched"]) for x in rows] == [(10000, None), (10000, "width=50")]


@pytest.mark.slow
def test_matching_gives_the_parameters_that_training_then_counts():
    words = toy("feed_forward=plain,swiglu", "model.ffn=64", "study.match=model.ffn")
    planned = ablatory.study(*words, dry_run=True)["rows"]
    results = ablatory.study(*words)
    sizes = [row["parameters"] for row in results["rows"]]
    assert sizes == [row["parameters"] for row in planned]
    assert (sizes[1], planned[1]["matched"]) == (pytest.approx(sizes[0], rel=0.01), "model.ffn=42")
    assert "| model.ffn=42 |" in Path(results["report"], "report.md").read_text()


def test_matching_passes_over_values_that_are_refused_and_names_a_miss(capsys):
    words = toy("model.width=32", "model.decoder_layers=1,3", "study.match=model.width")
    assert ablatory.study(*words, dry_run=True)["rows"][1]["matched"] == "model.width=20"
    assert "off the baseline's parameters" in capsys.readouterr().err
    with pytest.raises(ablatory.InputError, match=r"no model\.ffn gives .* another key"):
        ablatory.study(*toy("model.width=16,64", "study.match=model.ffn"), dry_run=True)


def test_a_list_applies_to_the_rows_that_have_its_key():
    rows = design_study(["decoder=at,cmlm", "search.iterations=1,4,10"], packaged_recipe()).variants
    assert [row.label for row in rows] == [
        "decoder=at",
        *(f"decoder=cmlm search.iterations={count}" for count in (1, 4, 10)),
    ]
    one = design_study(["positions=rope,learned", "positions.max_length=300"], packaged_recipe())
    assert ([len(row.overrides) for row in one.variants], one.shared) == ([1, 2], [])
    with pytest.raises(ablatory.InputError, match="search=denoise or mask_predict"):
        ablatory.study("decoder=at,lstm", "search.iterations=1,4", dry_run=True)


@pytest.mark.parametrize(
    ("words", "hint"),
    [("data=multi30k data.pairs=2900", "data.fraction"), ("model.heads=2", "attention.heads")],
)
def test_a_hint_points_somewhere_useful(words, hint):
    with pytest.raises(ablatory.InputError, match=hint):
        ablatory.train(*words.split(), dry_run=True)


def test_a_sweep_takes_the_mean_over_its_seeds_and_names_an_edge():
    study(dry_run=True)
    words = ["a=2,3,4", "b=0", "c=0", "logger=none"]
    grid = ["sweep.sampler=grid", "sweep.objective=accuracy", "sweep.confirm=1"]
    results = ablatory.sweep(*words, "seed=1,2", *grid, function="known.main")
    rows = ablatory.study(*words, "seed=1,2", function="known.main")["rows"]
    assert sorted(x["value"] for x in results["trials"]) == [x["valid"]["accuracy"] for x in rows]
    assert results["confirmed"]["seeds"] == [3]
    assert "The best a lies at an edge" in " ".join(results["warnings"])


def test_the_validation_split_and_the_names_of_files():
    first = study("a=0,1")
    again = study("a=0,1", "seed=1,2,3,4", "study.metric=accuracy", "report.digits=1")
    assert again["report"] == first["report"]
    valid = ablatory.report(first["report"], "report.split=valid")
    assert valid["report"] != first["report"]
    assert [row["metrics"]["accuracy"]["mean"] for row in valid["rows"]] == [
        row["valid"]["accuracy"] for row in again["rows"]
    ]
    assert "Validation scores" in Path(valid["report"], "table.tex").read_text()


@pytest.mark.slow
def test_a_cumulative_answer_takes_each_step_under_another_factor_too():
    results = study("both=0,1", design="cumulative", parts=PARTS)
    better, _, rest = results["answer"].partition(" better")
    assert "+ A" in better
    assert "+ C" not in better
    assert "Base" not in results["answer"]
    assert rest.count("+ C") == 2


@pytest.mark.parametrize("design", ["screening", "grid"])
def test_a_switch_that_changes_nothing_is_refused(design):
    with pytest.raises(ablatory.InputError, match="the part 'C' changes nothing"):
        study(design=design, parts=PARTS, base={"a": 0, "b": 0, "c": 1}, dry_run=True)


def test_a_parts_key_is_no_factor():
    with pytest.raises(ablatory.InputError, match="the part 'A' sets a"):
        study("a=2,3", design="leave_one_out", parts=PARTS, dry_run=True)


def test_a_screening_refuses_a_factor_that_some_rows_lack():
    words = ["study.design=screening", "decoder=at,cmlm", "search.iterations=1,4", "seed=1"]
    with pytest.raises(ablatory.InputError, match=r"some lack search\.iterations"):
        design_study(words, packaged_recipe())
