import json
import random
import shlex
import shutil
import signal
import sys
from contextlib import nullcontext
from pathlib import Path
from xml.etree import ElementTree

import pytest
from builders import InlinePool, toy, write_lines
from offline_wandb import logged_runs

import ablatory
from ablatory import InputError
from ablatory.analysis.importance import importances
from ablatory.analysis.ranking import pareto_front
from ablatory.cli.main import main
from ablatory.engine.store import Store
from ablatory.engine.worker import perform
from ablatory.search import timing
from ablatory.training.callback import ValidateAndCheckpoint

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("inline")]

LR = "optim.lr=tag(log, interval(1e-4, 1e-2))"


def sweep(*words, **options):
    common = ["sweep.name=s", "sweep.objective=loss", "launcher.workers=1", "metrics=[bleu]"]
    return ablatory.sweep(*toy(*common, *words), **options)


def states(results):
    return [trial["state"] for trial in results["trials"]]


class PausingPool(InlinePool):
    """Training comes up for air at each validation, as a worker of its own would let one look."""

    def __init__(self):
        super().__init__()
        self.stopped = set()

    def stop(self, step_id):
        self.stopped.add(step_id)

    def wait(self, seconds):
        task = self.tasks.popleft()
        if task.id in self.stopped:
            return task.id, 128 + signal.SIGTERM
        try:
            return task.id, 0 if perform(task) else 1
        except KeyboardInterrupt:
            self.tasks.append(task)


@pytest.fixture
def pausing(monkeypatch):
    validate = ValidateAndCheckpoint._validate

    def validate_and_pause(self, trainer):
        validate(self, trainer)
        self.interrupted = not self.finished

    with monkeypatch.context() as patch:
        patch.setattr(ValidateAndCheckpoint, "_validate", validate_and_pause)
        patch.setattr("ablatory.engine.launch.local.Pool", PausingPool)
        yield patch


def test_trials_are_a_total_and_the_winner_is_an_ordinary_run():
    first = sweep(LR, "sweep.trials=2")
    more = sweep(LR, "sweep.trials=3", "sweep.confirm=2")
    assert more["trials"][:2] == first["trials"]
    assert more["steps"]["ran"] == ["train", "decode", "score"]
    assert len({trial["params"]["optim.lr"] for trial in more["trials"]}) == 3
    assert more["best"]["value"] == min(trial["value"] for trial in more["trials"])

    best = ablatory.train(*shlex.split(more["best"]["command"])[2:], "logger=none")
    assert (best["id"], best["steps"]["ran"]) == (more["best"]["run"], [])
    assert best["valid"]["loss"] == more["best"]["value"]
    confirmed = more["confirmed"]
    assert confirmed["seeds"] == [2, 3]
    assert confirmed["valid"]["values"] == [
        ablatory.runs("show", run)["valid"]["loss"] for run in confirmed["runs"]
    ]
    assert ["optimistic" in str(x["warnings"]) for x in (first, more)] == [True, False]


def test_a_repeated_point_costs_nothing():
    results = sweep("attention.heads=1,2", "sweep.trials=10", "launcher.workers=2")
    assert states(results) == ["complete"] * 10
    assert results["steps"]["ran"].count("train") == 2
    assert sum(trial["repeats"] is None for trial in results["trials"]) == 2
    assert len({(trial["run"], trial["value"]) for trial in results["trials"]}) == 2


def test_a_report_explains_a_setting_that_was_not_drawn():
    conditional = "when: {optim.lr=0.01: {model.dropout: 'choice(0.1)'}}"
    write_lines("sweeps/s.yaml", ["space: {optim.lr: 'choice(0.001, 0.01)'}", conditional])
    ablatory.sweep(
        "s", *toy("sweep.sampler=grid", "sweep.objective=loss", "metrics=[bleu]", "sweep.name=s")
    )
    report = Path("reports/s/report.md").read_text()
    assert "| 0.001 | – | complete |" in report
    assert "| 0.01 | 0.1 | complete |" in report
    assert "did not draw shows a dash" in report


def test_failures_are_recorded_and_never_win(capsys):
    words = toy("optim.lr=1000,0.001", "attention.heads=3,4", "sweep.sampler=grid", "--json")
    assert main(["sweep", *words]) == 1
    results = json.loads(capsys.readouterr().out)
    assert states(results) == ["fail", "fail", "fail", "complete"]
    assert [x["reason"].split()[0] for x in results["trials"][:2]] == [
        "attention.heads=3",
        "diverged:",
    ]
    assert (results["best"]["number"], results["trials"][1]["value"]) == (3, None)


def test_a_hopeless_sweep_stops_early_and_can_be_mended():
    results = sweep("optim.lr=interval(1000, 2000)", "sweep.trials=50")
    assert (states(results), results["best"]) == (["fail"] * 5, None)
    assert "stopped early" in results["warnings"][0]
    assert "diverged" in results["warnings"][0]
    assert states(sweep(LR, "sweep.trials=1")) == ["complete"]


@pytest.mark.parametrize(("deaths", "state"), [(2, "complete"), (3, "fail")])
def test_a_killed_worker_resumes_until_it_seems_out_of_memory(deaths, state, monkeypatch):
    wait, fates = InlinePool.wait, [-signal.SIGKILL] * deaths

    def killing(pool, seconds):
        if pool.tasks[0].id.startswith("train") and fates:
            return pool.tasks.popleft().id, fates.pop()
        return wait(pool, seconds)

    monkeypatch.setattr(InlinePool, "wait", killing)
    [trial] = sweep(LR, "sweep.trials=1")["trials"]
    assert (trial["state"], "memory" in str(trial["reason"])) == (state, state == "fail")


def test_a_cancelled_trial_stops_the_sweep_and_is_resumed(monkeypatch):
    wait = InlinePool.wait

    def cancelling(pool, seconds):
        if not pool.tasks[0].id.startswith("train"):
            return wait(pool, seconds)
        Store().work(pool.tasks[0].id).record_failure("cancelled", "cancelled")
        return pool.tasks.popleft().id, 128 + signal.SIGTERM

    with monkeypatch.context() as patch:
        patch.setattr(InlinePool, "wait", cancelling)
        stopped = sweep(LR, "sweep.trials=2")
    assert (states(stopped), stopped["stopped"]) == (["running"], "cancelled")
    resumed = sweep(LR, "sweep.trials=2")
    assert states(resumed) == ["complete"] * 2
    assert resumed["trials"][0]["params"] == stopped["trials"][0]["params"]


def test_an_edit_to_any_option_of_the_space_is_noticed():
    for base in (10, 20):
        write_lines("conf/positions/slow.yaml", [f"_target_: ablatory.nn.Sinusoidal\nbase: {base}"])
        with pytest.raises(InputError, match="other runs") if base == 20 else nullcontext():
            sweep("positions=sinusoidal,none,rope,slow", "sweep.trials=1")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("model.dropout=interval(0, 0.1)", "another space"),
        ("sweep.objective=bleu", "other objectives"),
        ("model.ffn=8", "other runs"),
        ("sweep.sampler=grid", "another sampler"),
    ],
)
def test_a_changed_sweep_cannot_take_an_old_name(change, message):
    sweep("optim.lr=0.01,0.02", "sweep.trials=1")
    with pytest.raises(InputError, match=message):
        sweep("optim.lr=0.01,0.02", change)
    assert len(ablatory.runs()["runs"]) == 1


def test_a_pruned_run_is_never_taken_for_a_finished_one(pausing):
    words = ["optim.lr=0.01,1e-6,0.02", "trainer.validate_every=2", "logger=wandb"]
    results = sweep(*words, "sweep.sampler=grid", "sweep.pruner=median", "sweep.startup=1")
    assert states(results) == ["complete", "pruned", "complete"]
    pruned = results["trials"][1]
    assert (pruned["value"], pruned["updates"], len(pruned["curve"])) == (None, 2, 1)
    assert "saved 22% of the updates" in Path("reports/s/report.md").read_text()
    assert ablatory.runs("show", pruned["run"])["status"] == "pruned"
    pages = logged_runs()
    assert sorted((x["group"], "pruned" in x["summary"]) for x in pages) == [
        *[("s", False)] * 2,
        ("s", True),
    ]

    pausing.undo()
    resumed = ablatory.train(*pruned["overrides"], "logger=none")
    assert (resumed["id"], resumed["train"]["updates"]) == (pruned["run"], 6)
    assert resumed["steps"]["ran"] == ["train", "decode", "score"]


def test_hyperband_prunes_the_worse_trials(pausing):
    rates = ",".join(f"1e-{power}" for power in range(2, 8))
    words = [f"optim.lr={rates}", "trainer.max_steps=4", "trainer.validate_every=1"]
    found = states(sweep(*words, "sweep.sampler=grid", "sweep.pruner=hyperband"))
    assert (found[0], found[-1]) == ("complete", "pruned")


def test_a_report_carries_a_sweep_to_another_store(monkeypatch):
    first = sweep(LR, "sweep.trials=2")
    shutil.copytree("reports/s", "kept")
    monkeypatch.setenv("ABLATORY_HOME", "elsewhere")
    more = sweep(LR, "sweep.trials=3", "sweep.reuse=kept")
    assert more["trials"][:2] == first["trials"]
    assert more["steps"]["ran"].count("train") == 1

    monkeypatch.setenv("ABLATORY_HOME", "third")
    sweep(LR, "sweep.trials=1")
    [aside] = Path("reports").glob("s--earlier-*")
    assert ablatory.report(aside)["trials"] == more["trials"]


@pytest.mark.figures
def test_quality_against_latency_with_its_figures(monkeypatch):
    monkeypatch.setattr(timing, "WARM_UP_SENTENCES", 1)
    timed, time_systems = [], timing.time_systems
    monkeypatch.setattr(timing, "time_systems", lambda x: timed.extend(x) or time_systems(x))
    words = [
        "decoder=at,nat_length",
        "optim.lr=1e-4,3e-4,1e-3,2e-3,3e-3,1e-2",
        "sweep.sampler=grid",
    ]
    results = sweep(*words, "sweep.objective=[loss,latency]")
    assert "losses do not compare" in results["warnings"][-1]
    assert {len(system.sources) for system in timed} == {12}  # the validation split's
    values = {trial["number"]: trial["values"] for trial in results["trials"]}
    for best in (min(values, key=lambda x, at=at: values[x][at]) for at in (0, 1)):
        assert best in results["pareto"]
    assert max(results["importances"]["latency"].items(), key=lambda x: x[1])[0] == "decoder"

    files = {file: file.read_bytes() for file in Path("reports/s").rglob("*.*")}
    figures = [file for file in files if file.suffix == ".svg"]
    assert sorted(file.stem for file in figures) == ["history", "importances", "pareto", "slices"]
    assert all(ElementTree.parse(file).getroot().tag.endswith("svg") for file in figures)
    shutil.rmtree("runs")
    shutil.rmtree("reports/s/figures")
    ablatory.report("s")
    assert {file: file.read_bytes() for file in files} == files


def test_the_pareto_front_and_the_importances():
    def trial(number, values, **params):
        about = {"number": number, "state": "complete", "repeats": None}
        return about | {"values": values, "params": params}

    objectives = [{"name": "a", "direction": "maximize"}, {"name": "b", "direction": "minimize"}]
    trials = [trial(*each) for each in enumerate([[1, 1], [3, 5], [2, 5], [2, 2], [1, 2]])]
    assert [each["number"] for each in pareto_front(trials, objectives)] == [1, 3, 0]

    space = [{"name": x, "low": 0.0, "high": 1.0, "log": False, "step": None} for x in "xy"]
    trials = [trial(n, [n / 40, n * 7 % 40], x=n / 40, y=n * 7 % 40 / 40) for n in range(40)]
    found = importances(trials, {"space": space, "objectives": objectives})
    assert found == {
        "a": {"x": pytest.approx(0.9, abs=0.1)},
        "b": {"y": pytest.approx(0.9, abs=0.1)},
    }
    tied = [each | {"values": [0, 0]} for each in trials]
    assert importances(tied, {"space": space, "objectives": objectives}) is None


def test_noise_alone_seldom_gives_an_importance():
    space = [{"name": "x", "low": 0.0, "high": 1.0, "log": False, "step": None}]
    space.append({"name": "y", "choices": ["a", "b", "c"]})
    definition = {"space": space, "objectives": [{"name": "a", "direction": "maximize"}]}
    draws, about = random.Random(0), {"state": "complete", "repeats": None}

    def noise():
        params = {"x": draws.random(), "y": draws.choice("abc")}
        return about | {"values": [draws.random()], "params": params}

    shown = [importances([noise() for _ in range(20)], definition) for _ in range(60)]
    assert sum(map(bool, shown)) <= 6


def test_a_metric_that_declares_lower_is_better_is_minimised(monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    code = """
from ablatory.metrics import SentenceMean

class Length(SentenceMean):
    lower_is_better = True

    def sentence(self, hypothesis, references):
        return len(hypothesis)
"""
    write_lines("lengths.py", [code])
    write_lines("conf/metrics/length.yaml", ["length: {_target_: lengths.Length}"])
    words = toy(
        "metrics=[length]", "search.max_ratio=0.1,0.5", "search.max_extra=1", "sweep.sampler=grid"
    )
    for objective, choose in (([], min), (["sweep.objective=maximize(length)"], max)):
        results = ablatory.sweep(*words, *objective)
        values = [trial["value"] for trial in results["trials"]]
        assert (results["best"]["value"], len(set(values))) == (choose(values), 2)


def test_each_row_of_a_study_gets_the_same_tuning(monkeypatch):
    write_lines(
        "sweeps/rate.yaml",
        ["objective: loss\ntrials: 9\nspace: {optim.lr: 'interval(1e-4, 0.05)'}"],
    )
    write_lines(
        "experiments/e.yaml", ["tune: rate\nseeds: [1, 2]\nvary: {model.norm: [pre, post]}"]
    )
    words = ["e", *toy("study.name=e", "sweep.trials=3", "optim.lr=1")]
    assert "6 trials" in ablatory.study(*words, dry_run=True)["warnings"][0]
    results = ablatory.study(*words)
    for row in results["rows"]:
        tuning = ablatory.report(Path("reports/e", row["tuned"]["report"]))
        rate = min(tuning["trials"], key=lambda trial: trial["value"])["params"]["optim.lr"]
        assert (states(tuning), row["tuned"]["chosen"]) == (["complete"] * 3, [f"optim.lr={rate}"])
        assert f"| optim.lr={rate} |" in Path("reports/e/report.md").read_text()
        configs = [ablatory.runs("show", run)["config"] for run in row["runs"]]
        assert [(x["seed"], x["optim"]["lr"]) for x in configs] == [(1, rate), (2, rate)]
        assert ablatory.runs("show", tuning["best"]["run"])["config"]["seed"] == 0
    assert ablatory.report("e")["rows"] == results["rows"]

    monkeypatch.setenv("ABLATORY_HOME", "elsewhere")
    assert ablatory.study(*words, "study.reuse=e")["rows"] == results["rows"]
    assert not ablatory.runs()["runs"]
    with pytest.raises(InputError, match="which the sweep would choose"):
        ablatory.study("e", *toy("optim.lr=0.1,0.2"))
