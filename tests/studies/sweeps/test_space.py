from collections import Counter
from pathlib import Path

import pytest
from builders import REPOSITORY, packaged_composer, packaged_recipe, toy, write_lines
from hypothesis import given
from hypothesis import strategies as st
from optuna.trial import TrialState, create_trial

import ablatory
from ablatory import InputError
from ablatory.studies.sweeps.design import Objective, design_sweep
from ablatory.studies.sweeps.sampling import chooser

LR = "optim.lr=tag(log, interval(1e-4, 1e-1))"


def designed(*words):
    return design_sweep(words, packaged_recipe())


def points(sweep, count, history=()):
    return [sweep.space.draw(chooser(sweep, number, history)) for number in range(count)]


@pytest.mark.parametrize("sampler", ["tpe", "random", "qmc", "grid"])
def test_a_sampler_stays_in_the_space_and_repeats_itself(sampler):
    space = ["model.width=range(16, 65, 16)", "positions=rope,none", "optim.betas=[0.9,0.9],[0,0]"]
    sweep = designed(*space, f"sweep.sampler={sampler}")
    drawn = points(sweep, 16)
    assert drawn == points(sweep, 16)
    values = {str(override) for point in drawn for override in sweep.overrides(point)}
    assert values == {
        *(f"model.width={width}" for width in (16, 32, 48, 64)),
        *("positions=rope", "positions=none", "optim.betas=[0.9,0.9]", "optim.betas=[0,0]"),
    }


@given(st.floats(0, 1, exclude_max=True))
def test_a_draw_is_within_its_bounds(share):
    words = [
        LR,
        "model.dropout=interval(0.10001, 0.10009)",
        "model.ffn=tag(log, int(interval(1, 9)))",
    ]
    for dimension in designed(*words).space.dimensions:
        spread, value = dimension.distribution, dimension.at(share)
        assert spread.low <= value <= spread.high
        assert type(value) is type(spread.low)


def test_quasi_random_points_fill_a_logarithmic_interval_evenly():
    rates = [
        point["optim.lr"]
        for point in points(
            designed("optim.lr=tag(log, interval(1e-4, 1))", "sweep.sampler=qmc"), 16
        )
    ]
    assert Counter(f"{rate:e}".split("e")[1] for rate in rates) == {
        f"-0{x}": 4 for x in (1, 2, 3, 4)
    }


def test_tpe_turns_away_from_where_trials_failed():
    sweep = designed(LR)
    spreads = {"optim.lr": sweep.space.dimensions[0].distribution}
    history = [
        create_trial(params={"optim.lr": rate}, distributions=spreads, **outcome)
        for rate in (10 ** (-4 + step / 6) for step in range(1, 18))
        for outcome in [{"state": TrialState.FAIL} if rate > 3e-3 else {"value": rate}]
    ]
    proposed = [point["optim.lr"] for point in points(sweep, 30, history)[10:]]
    assert sum(rate > 6e-3 for rate in proposed) <= 2


@pytest.mark.slow
def test_conditions_follow_draws_the_base_and_the_defaults():
    write_lines(
        "s.yaml",
        [
            "sampler: grid\nspace: {decoder: [at, nat_fertility, cmlm]}\nwhen:",
            "  decoder=at: {search: [greedy, beam]}",
            "  decoder=nat_fertility,cmlm teacher=at: {search: npd}",
            "  search=greedy,mask_predict model.width=128: {search.unused: 1}",
        ],
    )
    sweep = designed("s.yaml")
    assert [" ".join(map(str, sweep.overrides(x))) for x in sweep.space.grid()] == [
        "decoder=at search=greedy search.unused=1",
        "decoder=at search=beam",
        "decoder=nat_fertility",
        "decoder=cmlm search.unused=1",
    ]
    assert sweep.count_trials() == 4
    taught = list(designed("s.yaml", "teacher=at", "decoder=cmlm").space.grid())
    assert [list(point.values()) for point in taught] == [["npd"]]


def test_what_is_typed_for_a_conditional_key_keeps_its_condition():
    sweep = designed(
        "nat_speed", "decoder.upsample=4", "search.iterations=1,2", "sweep.sampler=grid"
    )
    found = {
        (x["decoder"], x.get("decoder.upsample"), x.get("search.iterations"))
        for x in sweep.space.grid()
    }
    assert found == {
        ("nat_ctc", 4, None),
        ("nat_fertility", None, None),
        ("cmlm", None, 1),
        ("cmlm", None, 2),
    }
    assert "decoder.upsample" not in str(sweep.space.base)


def test_only_what_changes_the_trials_changes_the_name():
    same = ["sweep.trials=40", "trainer=ddp", "trainer.devices=4", "launcher=slurm", "logger=none"]
    sweep = designed("lr_dropout", *same, "sweep.storage=postgresql://me:secret@localhost/db")
    assert (sweep.name, sweep.count_trials()) == ("lr_dropout", 40)
    assert "secret" not in str(sweep.words)
    fixed = designed("lr_dropout", "model.dropout=0.1")
    assert fixed.name == "lr_dropout--model.dropout-0.1"
    assert [dimension.key for dimension in fixed.space.dimensions] == ["optim.lr"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "name", "direction"),
    [("demo", "bleu", "maximize"), ("tsp", "tour_length", "minimize")],
)
def test_the_default_objective_is_the_tasks_first_metric(data, name, direction):
    plan = ablatory.sweep("optim.lr=0.1,0.2", f"data={data}", "data.pairs=20", dry_run=True)
    assert plan["definition"]["objectives"] == [{"name": name, "direction": direction}]


def test_a_metric_that_training_lacks_is_pruned_by_the_monitor():
    curve = [{"train/loss": 9}, {"valid/loss": 2.0, "valid/bleu": 5.0}]
    found = [
        Objective.parse(x).so_far(curve, Objective.parse("bleu"))
        for x in ("loss", "minimize(ter)", "maximize(mine)")
    ]
    assert found == [[2.0], [-5.0], [5.0]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "nothing to search"),
        (["optim.lrr=interval(0, 1)"], "did you mean 'optim.lr'"),
        (["positions=choice(rope, rop)"], "did you mean 'rope'"),
        (["optim.lr=intervl(0, 1)"], "not in Hydra's sweep grammar"),
        (["optim.lr=interval(1, 0)"], "first bound"),
        (["optim.lr=tag(log, interval(0, 1))"], "cannot be searched"),
        (["attention.heads=3,5"], "no trial of this sweep can run: attention.heads"),
        (["seed=1,2"], "nothing to search"),
        (["launcher.workers=1,2"], "cannot be searched"),
        ([LR, "sweep.sampler=grid"], "a grid cannot list"),
        ([LR, "sweep.trails=3"], "did you mean 'sweep.trials'"),
        ([LR, "sweep.trials=0"], "sweep.trials"),
        ([LR, "sweep.objective=test/bleu"], "chosen on the test split"),
        ([LR, "sweep.objective=blue"], "did you mean 'bleu'"),
        ([LR, "sweep.objective=[bleu,latency]", "sweep.pruner=median"], "sweep.pruner=none"),
        ([LR, "sweep.storage=mysql://localhost/db"], "not mysql://"),
        ([LR, "sweep.storage=train.tsv"], "not an Optuna journal"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_trains(words, message):
    with pytest.raises(InputError, match=message):
        ablatory.sweep(*toy(*words))
    assert not list(Path().glob("runs/r*"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("spaces: {}", "s.yaml: unknown key 'spaces'"),
        ("when: {decoder=cmlm: {search.iteration: [1, 2]}}", "did you mean 'search.iterations'"),
        ("when: {decoder=cmml: {search.iterations: [1, 2]}}", "did you mean 'cmlm'"),
        ("when: {decodr=cmlm: {search.iterations: [1, 2]}}", "a key that no run has"),
        ("when: {search=beam: {optim.lr: 1}, decoder=at: {search: beam}}", "must stand after"),
    ],
)
def test_a_wrong_file_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        ablatory.sweep(write_lines("s.yaml", [text]), *toy("decoder=at,cmlm"), dry_run=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "file", sorted((REPOSITORY / "sweeps").glob("*.yaml")), ids=lambda x: x.stem
)
def test_every_point_of_a_shipped_sweep_can_run(file):
    sweep = designed(file.stem, "sweep.sampler=random")
    for point in points(sweep, 40):
        assert packaged_composer().compose(sweep.overrides(point)).data.name == "multi30k"
