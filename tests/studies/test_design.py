from pathlib import Path

import pytest
from builders import REPOSITORY, write_lines

from ablatory import InputError
from ablatory.commands.study import row_configs
from ablatory.recipes.seq2seq.recipe import Seq2SeqRecipe
from ablatory.studies import design as designing

FACTORS = """
question: Does it help, really?
base: {optim: {lr: 1e-3}, data.target: no}
vary: {attention.heads: [4, 1], positions: [sinusoidal, none]}
seeds: [1, 2]
"""
ROWS = "rows:\n  plain:\n  1.10: {search: beam, search.beam_size: 2}"


def design_study(words):
    return designing.design_study(words, Seq2SeqRecipe())


def design(text, *words):
    write_lines("experiments/mine.yaml", [text])
    return design_study(["mine", *words])


def rows(study):
    return {row.label: " ".join(map(str, row.overrides)) for row in study.variants}


def test_comma_lists_make_a_grid_and_seeds_make_replicates():
    study = design_study(["data=demo", "attention.heads=4,1", "positions=rope,none", "seed=0,7"])
    assert list(rows(study)) == [
        f"attention.heads={heads} positions={kind}" for heads in (4, 1) for kind in ("rope", "none")
    ]
    assert study.seeds == [0, 7]
    assert study.name == "data-demo_attention.heads-4,1_positions-rope,none"


def test_a_files_factors_vary_one_at_a_time_and_its_values_read_as_typed():
    study, base = design(FACTORS), "optim.lr=0.001 data.target=no"
    assert (study.name, study.options.question, study.seeds) == (
        "mine",
        "Does it help, really?",
        [1, 2],
    )
    assert rows(study) == {
        "attention.heads=4 positions=sinusoidal": f"{base} attention.heads=4 positions=sinusoidal",
        "attention.heads=1": f"{base} attention.heads=1 positions=sinusoidal",
        "positions=none": f"{base} attention.heads=4 positions=none",
    }
    assert len(design(FACTORS, "study.design=grid").variants) == 4
    assert len(design(FACTORS + "design: grid").variants) == 4


def test_what_is_typed_beats_the_file():
    study = design(FACTORS, "attention.heads=8", "optim.lr=0.5", "seed=3")
    assert study.seeds == [3]
    assert design(FACTORS, "study.seeds=[4,5]").seeds == [4, 5]
    assert design("base: {seed: 0}").seeds == [0]
    assert list(rows(study).values()) == [
        f"data.target=no positions={kind} attention.heads=8 optim.lr=0.5"
        for kind in ("sinusoidal", "none")
    ]


def test_a_typed_choice_or_limit_beats_the_files_values():
    design("base: {model.width: 64, trainer.max_epochs: 2, trainer.patience: 3}")
    tiny, base = row_configs(
        "mine", "model=tiny,base", "trainer=cpu", "trainer.max_steps=9"
    ).values()
    assert (tiny["model"]["width"], base["model"]["width"]) == (64, 512)
    assert [base["trainer"][key] for key in ("max_epochs", "max_steps", "patience")] == [None, 9, 3]


def test_named_rows_cross_with_a_typed_factor():
    assert rows(design(ROWS)) == {"plain": "", "1.10": "search=beam search.beam_size=2"}
    assert list(rows(design(ROWS, "model.ffn=1,2")))[1:3] == [
        "plain model.ffn=2",
        "1.10 model.ffn=1",
    ]


def test_a_trial_at_the_keyboard_gets_its_own_folder():
    trials = [[], ["report.split=valid"], ["data.test=a/t"], ["data.test=b/t"]]
    trials += [[f"data.source={'x' * 300}{end}"] for end in "ab"]
    names = [design(ROWS, *words).name for words in trials]
    assert len(set(names)) == len(names)
    assert all("/" not in name and len(name) < 130 for name in names)
    assert design(ROWS, "launcher.workers=1", "logger=none").name == "mine"
    assert design(ROWS, "seed=1", "study.metric=ter", "metrics=[ter]").name == "mine"
    assert design(ROWS, "seed=1", "study.name=3.10").name == "3.10"


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("seed: [1]", [], "did you mean 'seeds'"),
        ("design: both", [], "'grid', 'one_at_a_time'"),
        ("vary: {positions: rope}", [], "should be a list"),
        ("vary: {a: [1]}\nrows: {b: }", [], "only the factor that `columns` names"),
        ("rows:\n  a: {}\n  a: {}", [], "line 3 repeats"),
        ("rows: {a: {seed: 2}}", [], "cannot set `seed`"),
        ("base: {a: 1", [], r"line \d: expected ',' or '}'"),
        ("", [], "should be a mapping"),
        (ROWS, ["seed=1,1.0"], "repeat"),
        (ROWS, ["seed=range(1,3,0)"], "lists no values"),
        ("base: &a {b: *a}", [], "contains itself"),
        (ROWS, ["model.ffn=1,1"], "twice"),
        (ROWS, ["launcher.threads=1,2"], "whole study"),
        (ROWS, ["study.nmae=a"], "did you mean 'study.name'"),
        (ROWS, ["optim.lr=interval(0,1)"], "lists no values"),
    ],
)
def test_bad_designs_are_refused(text, words, message):
    with pytest.raises(InputError, match=message):
        design(text, *words)


def test_a_misspelt_study():
    with pytest.raises(InputError, match="did you mean 'quickstart'"):
        design_study(["quikstart"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "file", sorted((REPOSITORY / "experiments").glob("*.yaml")), ids=lambda f: f.stem
)
def test_packaged_studies_compose(file: Path):
    configs = list(map(str, row_configs(file.stem).values()))
    assert len(set(configs)) == len(configs) > 0
