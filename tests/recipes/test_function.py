"""A user's function, and a user's recipe, through everything that the platform offers."""

import json
import os
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from builders import REPOSITORY, command_line, write_lines
from processes import result_of, running, wait_until
from scipy.stats import ttest_ind

import ablatory
from ablatory import InputError
from ablatory.cli.main import main

NOISY = """
    noise = np.random.default_rng([config.seed, config.size]).normal(0, 0.01)
    return {"valid": {NAME: config.size + noise}, "test": {NAME: config.size / 10 + noise}}
"""


@pytest.fixture(autouse=True)
def own_modules_forgotten(monkeypatch):
    """Steps made in this process import the test's files."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("WANDB_MODE", "disabled")
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.setenv(name, "1")
    yield
    for name in ("job", "train", "smoothing", "chained"):
        sys.modules.pop(name, None)


def define(body, name="accuracy"):
    head = f"import os, sys, time\nimport numpy as np\nimport ablatory\nNAME = {name!r}\n"
    code = textwrap.indent(textwrap.dedent(body), "    ")
    Path("job.py").write_text(f"{head}def main(config):\n{code}\n")
    sys.modules.pop("job", None)


def study(*words, **flags):
    return ablatory.study(*words, function="job.main", **flags)


def verdicts(results):
    return [answer["verdict"] for answer in results["answers"][1:]]


def documented(name):
    """Write the file that the guide shows under that name."""
    guide = (REPOSITORY / "docs/own-code.md").read_text()
    Path(name).write_text(re.search(rf"```python\n(# {name}\n.*?)```", guide, re.DOTALL)[1])


def test_numbers_get_welchs_test_and_are_not_made_twice(inline):
    define(NOISY)
    results = study("size=1,2", "seed=1,2,3")
    first, second = (row["metrics"]["accuracy"] for row in results["rows"])
    expected = ttest_ind(second["values"], first["values"], equal_var=False)
    assert second["p"] == pytest.approx(expected.pvalue, rel=1e-6)
    assert second["interval"] == pytest.approx(list(expected.confidence_interval()))
    assert (verdicts(results), results["warnings"]) == (["better"], [])
    page = Path(results["report"], "report.md").read_text()
    assert not re.search("sentence|BLEU", page)
    assert "seed=1,2,3 --function job.main" in page
    assert study("size=1,2,3", "seed=1,2,3")["steps"] == {
        "ran": ["call"] * 3,
        "reused": ["call"] * 6,
    }
    assert ablatory.report(results["report"]) == results
    of_store = ablatory.report("all")
    assert sorted(row["label"] for row in of_store["rows"]) == ["size=1", "size=2", "size=3"]


def test_values_for_each_example_count_the_test_sets_noise_too(inline):
    define("""
        right = np.arange(40) < 20 + config.size + config.seed % 2
        return {"test": {"accuracy": right, "f1": right.mean() + config.seed / 1e4}}
    """)
    cells = study("size=0,2", "seed=1,2,3,4")["rows"][1]["metrics"]
    assert cells["accuracy"]["delta"] == pytest.approx(0.05)
    assert (cells["accuracy"]["significant"], cells["f1"]["significant"]) == (False, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words", "verdict"),
    [
        ("val_loss", [], "worse"),
        ("neg_loss", [], "higher"),
        ("spread", [], "higher"),
        ("spread", ["study.minimize=[spread]"], "worse"),
        ("loss", ["study.maximize=loss"], "better"),
    ],
)
def test_a_direction_comes_from_the_study_or_the_name(name, words, verdict, inline):
    define(NOISY, name)
    results = study("size=1,2", "seed=1,2,3", *words)
    assert verdicts(results) == verdicts(ablatory.report(results["report"])) == [verdict]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("value", "seeds", "verdict"),
    [
        ("config.size", "1,2,3", "no spread"),
        ("[config.size + x % 2 for x in range(30)]", "1,2,3", "no spread"),
        ("config.size", "1", "one seed"),
        ("[config.seed] * 20 * config.size", "1,2", "not compared"),
        ("(config.size + config.seed / 100) * 1e-12", "1,2,3", "better"),
    ],
)
def test_a_verdict_needs_evidence_at_any_scale(value, seeds, verdict, inline):
    define(f"return {{'test': {{'accuracy': {value}}}}}")
    results = study("size=1,2", f"seed={seeds}")
    assert verdicts(results) == [verdict]
    assert bool(results["rows"][1]["metrics"]["accuracy"]["significant"]) == (verdict == "better")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return 0.9", "should be a mapping"),
        ("return {'accuracy': 0.9}", "scores by split"),
        ("return {'test': {'accuracy': float('nan')}}", "not finite"),
        ("return {'test': {'accuracy': [[1], [0]]}}", "one for each example"),
        ("return {'test': {'accuracy': '0.9'}}", "give a number"),
        ("return config.sise", "sise"),
        ("sys.exit(3)", "exited with 3"),
        ("raise KeyError('gloomy')", "KeyError: 'gloomy'"),
    ],
)
def test_a_bad_result_fails_its_own_run_alone(body, reason, inline):
    define(f"if config.size == 2:\n    {body}\n{textwrap.dedent(NOISY)}")
    good, bad = study("size=1,2")["rows"]
    assert (len(good["runs"]), reason in bad["missing"][0]["error"]) == (1, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train --function job.mian", "did you mean 'main'"),
        ("train --function jobs.main", "--function jobs.main cannot be found"),
        ("train --function job.main --depends absent.csv", "names no file"),
        ("train --function job.main --config-name absent", "no such file"),
        ("train --depends job.py", "needs --function"),
        ("train --function job.main launcher.wrokers=2", "launcher.workers"),
        ("study --function job.main size=1 study.speed=true", "cannot time"),
        ("study --function job.main size=1 study.metric=acuracy", "did you mean 'accuracy'"),
        ("sweep --function job.main size=1,2", "sweep.objective=accuracy"),
        ("sweep --function job.main size=1,2 sweep.objective=spread", "which way"),
    ],
)
def test_bad_input_gets_one_message(words, message, inline, capsys):
    define(NOISY)
    assert main(words.split()) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_the_id_covers_code_and_files_and_no_more():
    define("import helper")
    for name in ("helper.py", "plots.py", "data.csv", "table.csv"):
        write_lines(name, ["x = 1"])

    def run_id(*more):
        flags = {"function": "job.main", "depends": "table.csv", "dry_run": True}
        return ablatory.train("data=data.csv", *more, **flags)["id"]

    seen = [run_id()]
    write_lines("plots.py", ["x = 2"])
    assert run_id("launcher.workers=3", "logger=none") == seen[0]
    for name in ("helper.py", "data.csv", "table.csv"):
        write_lines(name, ["x = 2"])
        seen.append(run_id())
    assert len({*seen, run_id("seed=2")}) == 5


def planned_id(*words):
    return ablatory.train(*words, function="job.main", dry_run=True)["id"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "is_read"),
    [
        *((x, True) for x in ("held_out", "hold_out_file", "train_logs", "feature_cache")),
        *((x, False) for x in ("out", "scores_out", "log_file", "output_dir", "feature_cache_dir")),
    ],
)
def test_a_file_counts_unless_its_key_says_that_it_is_written(key, is_read):
    define(NOISY)
    before = planned_id(f"{key}={write_lines('t.csv', ['1'])}")
    assert (planned_id(f"{key}={write_lines('t.csv', ['22'])}") != before) == is_read


@pytest.mark.parametrize("named", ["images", "images/*/*.jpg"])
def test_moving_an_example_to_another_labels_folder_makes_a_new_run(named):
    define(NOISY)
    for name in ("cat/1", "cat/2", "dog/3"):
        Path("images", name).parent.mkdir(parents=True, exist_ok=True)
        Path(f"images/{name}.jpg").write_text(name[-1])
    before = planned_id(f"data={named}")
    Path("images/cat/2.jpg").rename("images/dog/2.jpg")
    assert planned_id(f"data={named}") != before


def test_a_module_with_a_name_of_the_standard_library_counts_too():
    define("import sched")
    write_lines("sched.py", ["x = 1"])
    before = planned_id()
    write_lines("sched.py", ["x = 2"])
    assert planned_id() != before


def test_a_key_that_is_no_text_is_refused():
    define(NOISY)
    with pytest.raises(InputError, match="weights has the key 0"):
        planned_id("weights={0:1.0,1:3.0}")


def test_what_a_run_keeps_survives_under_any_name_and_behind_any_link(inline):
    define("""
        output, checkpoints = ablatory.context().output, ablatory.context().checkpoints
        for file in output / "log.txt", output / "result.json", output / "3.pt", checkpoints / "a":
            file.write_text(file.name)
        (output / "best.pt").symlink_to(output / "3.pt")
        (output / "last.pt").symlink_to(checkpoints / "a")
        return {"test": {"accuracy": 1}, "train": {"parameters": 10}}
    """)
    run = ablatory.train("environment=CartPole", function="job.main")
    names = ("own-log.txt", "own-result.json", "best.pt", "last.pt")
    kept = [Path(run["dir"], "call", name).read_text() for name in names]
    assert kept == ["log.txt", "result.json", "3.pt", "a"]
    assert (run["train"]["parameters"], run["train"]["seconds"] > 0) == (10, True)


def test_a_run_appends_to_its_own_copy_of_a_projects_file(inline):
    define("""
        with open("seen.txt", "a") as file:
            file.write("run\\n")
        with open("seen.txt") as file:
            return {"test": {"accuracy": len(file.readlines())}}
    """)
    write_lines("seen.txt", ["before"])
    assert study("seed=1,2")["rows"][0]["metrics"]["accuracy"]["values"] == [2, 2]
    assert Path("seen.txt").read_text() == "before\n"


def test_infinity_is_a_value_like_any_other(inline):
    define("return {'test': {'accuracy': min(config.clip, 5)}}")
    rows = study("clip=inf,1", "seed=1")["rows"]
    assert [row["metrics"]["accuracy"]["mean"] for row in rows] == [5, 1]


def test_a_run_never_loads_the_checkpoint_of_another(inline):
    define("""
        if not os.path.exists("last.npy"):
            np.save("last.npy", config.size)
        return {"test": {"accuracy": float(np.load("last.npy"))}}
    """)
    rows = study("size=1,2")["rows"]
    assert [row["metrics"]["accuracy"]["mean"] for row in rows] == [1, 2]
    assert sorted(np.load(x) for x in Path("runs").glob("r*/call/files/last.npy")) == [1, 2]


def test_a_file_names_the_function_and_its_own_config(inline):
    define("return {'test': {'accuracy': config.model.size * config.rate + config.seed}}")
    write_lines("conf/main.yaml", ["defaults: [{model: a}, _self_]", "rate: 10"])
    write_lines("conf/model/a.yaml", ["size: 1"])
    write_lines("conf/model/tiny.yaml", ["size: 2"])
    write_lines("s.yaml", ["function: job.main", "config_name: main", "vary: {model: [a, tiny]}"])
    assert [x["metrics"]["accuracy"]["mean"] for x in ablatory.study("s.yaml")["rows"]] == [11, 21]
    with pytest.raises(InputError, match="did you mean 'rate'"):
        ablatory.study("s.yaml", "rat=1")


def test_its_runs_are_listed_and_load_no_model(inline, capsys):
    define(NOISY)
    assert main(["train", "--function", "job.main", "size=1", "model=resnet"]) == 0
    [run] = ablatory.runs()["runs"]
    assert run["command"] == "ablatory train size=1 model=resnet --function job.main"
    assert main(["runs"]) == 0
    assert f"{run['test']['accuracy']:#.4g}" in capsys.readouterr().out.splitlines()[-1]
    assert not any(path.startswith(("r", "steps")) for path in ablatory.runs("prune")["removed"])
    with pytest.raises(InputError, match="holds no sequence model"):
        ablatory.generate(run["id"], lines=["a"])


def test_a_sweep_stops_at_an_objective_that_is_not_returned(inline):
    define(NOISY)
    results = ablatory.sweep("size=range(1,9)", "sweep.objective=f1", function="job.main")
    assert ("accuracy" in results["stopped"], len(results["steps"]["ran"]) <= 8) == (True, True)


def test_rows_are_tuned_by_a_sweep(inline):
    define(NOISY.replace("config.size + noise", "-abs(config.size - config.best)"), "fit")
    write_lines("t.yaml", ["objective: fit", "sampler: grid", "space: {size: [1, 2, 3]}"])
    rows = study("best=1,3", "seed=1,2", "study.tune=t.yaml", "study.maximize=fit")["rows"]
    assert [row["tuned"]["chosen"] for row in rows] == [["size=1"], ["size=3"]]


def test_the_documented_recipe_shares_its_first_step(inline):
    documented("smoothing.py")
    results = ablatory.study("window=1,5", "seed=1,2,3", recipe="smoothing.Smoothing")
    assert sorted(results["steps"]["ran"]) == ["record"] * 3 + ["smooth"] * 6
    assert verdicts(results) == ["better"]
    assert "'window=1' is not smoothed." in results["warnings"]
    Path("smoothing.py").unlink()
    del sys.modules["smoothing"]
    again = ablatory.report(results["report"])
    assert (again["answers"], again["warnings"]) == (results["answers"], results["warnings"])


TYPED_RECIPE = """
from dataclasses import replace
from pathlib import Path
from pydantic import BaseModel
from ablatory import Config, Recipe, Result, Step

class Optim(BaseModel):
    lr: float = 0.1

class Settings(Config):
    size: int
    shape: tuple[int, int] = (1, 2)
    folder: Path = Path("absent")
    optim: Optim = Optim()

class Add(Step):
    name = "add"
    def run(self, context):
        config = context.config
        return Result.of({"test": {"loss": config.size + sum(config.shape) + config.optim.lr}})

class Whole(Recipe):
    Config = Settings
    def plan(self, config):
        return [self.step(Add, config, config.model_dump(exclude={"launcher", "logger"}))]

class Root(Step):
    name = "root"
    def run(self, context):
        plain = Result.of({"test": {"rmse": [1, 4]}})
        own = replace(plain.measurements["rmse"], formula=lambda x: (x[..., 0] / x[..., 1]) ** 0.5)
        return replace(plain, measurements={"rmse": own})

class Formula(Whole):
    def plan(self, config):
        return [self.step(Root, config, {})]

class Forgetful(Whole):
    def plan(self, config):
        return [self.step(Add, config, {"shape": config.shape, "optim": config.optim})]
"""


def test_a_recipes_config_has_ordinary_fields_and_a_step_reads_only_its_settings(inline):
    write_lines("typed.py", [TYPED_RECIPE])
    run = ablatory.train("size=10", "shape=[3,4]", "optim.lr=0.5", recipe="typed.Whole")
    assert run["test"]["loss"] == 17.5
    run = ablatory.train("size=10", recipe="typed.Forgetful")
    assert "'size' is not among this step's settings" in run["error"]
    assert "formula of its own" in ablatory.train("size=10", recipe="typed.Formula")["error"]
    with pytest.raises(InputError, match="size is not set"):
        ablatory.train(recipe="typed.Whole")


CHAIN = """
import sys, time
from ablatory import Config, Recipe, Result, Step

class Settings(Config):
    token: str = ""
    way: str = "whole"

class Fit(Step):
    name = "fit"
    def run(self, context):
        time.sleep(0.2)
        (context.output / "weights.pt").write_text("1")

class Predict(Step):
    name = "predict"
    def run(self, context):
        if context.config.way == "exit":
            sys.exit("no data")
        return {"read": (context.inputs["fit"] / "weights.pt").read_text(), "seconds": None}

class Score(Step):
    name = "score"
    def run(self, context):
        return Result.of({"test": {"loss": 1}})

class Chain(Recipe):
    Config = Settings
    def plan(self, config):
        fit = self.step(Fit, config, {"header": f"Bearer {config.token}"})
        predict = self.step(Predict, config, {"way": config.way}, {"fit": fit})
        inputs = {"fit": fit} if config.way == "aside" else {"predict": predict}
        return [fit, predict, self.step(Score, config, {}, inputs)]
"""


def chain(*words, **options):
    write_lines("chained.py", [CHAIN])
    return ablatory.train(*words, recipe="chained.Chain", **options)


def test_a_dry_run_times_own_steps_whatever_their_summaries_hold(inline):
    chain()
    [stored] = Path("runs/steps").glob("predict-*/step.json")
    plan = chain("way=other", dry_run=True)["plan"]
    [predict] = [each for each in plan if each["step"].startswith("predict-")]
    assert predict["seconds"] == json.loads(stored.read_text())["seconds"]


def test_a_recipes_cost_has_all_its_steps_and_pruned_weights_are_made_again(inline):
    assert chain()["train"]["seconds"] >= 0.2
    next(Path("runs/steps").glob("fit-*/weights.pt")).unlink()
    assert chain()["steps"]["ran"] == []
    assert chain("way=other")["steps"]["ran"] == ["fit", "predict", "score"]


def test_a_recipes_mistakes_are_named(inline):
    assert "exited with 'no data'" in chain("way=exit")["error"]
    with pytest.raises(InputError, match="'predict', which would never run"):
        chain("way=aside")


def test_a_secret_is_not_stored_under_another_key(inline, monkeypatch):
    monkeypatch.setenv("TOKEN", "a-long-secret")
    assert chain("token=${oc.env:TOKEN}")["test"] == {"loss": 1}
    stored = [x.read_bytes() for x in Path("runs").rglob("*") if x.is_file()]
    assert any(b"Bearer ${oc.env:TOKEN}" in x for x in stored)
    assert not any(b"a-long-secret" in x for x in stored)


def test_a_recipe_that_cannot_be_imported_is_refused():
    write_lines("broken.py", ["import absent_library", "class Mine: ..."])
    with pytest.raises(InputError, match="cannot be imported: No module named 'absent_library'"):
        ablatory.train(recipe="broken.Mine")


@pytest.mark.slow
@pytest.mark.figures
def test_the_documented_function_needs_no_torch():
    documented("train.py")
    write_lines("site/torch.py", ["raise SystemExit('torch was imported')"])
    paths = [str(Path("site").resolve()), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "WANDB_MODE": "offline"}
    words = ["--function", "train.main", "rate=0.01,0.3", "seed=1,2,3", "launcher.accelerator=cpu"]
    done = command_line("study", *words, "--json", env=environment)
    results = json.loads(done.stdout)
    assert (done.returncode, verdicts(results)) == (0, ["better"]), done.stderr
    drawn = {x.stem for x in Path(results["report"]).glob("figures/*.svg")}
    assert drawn - {"training_time"} == {"effects", "curves"}  # that one depends on the clock
    assert len(list(Path("runs/wandb").glob("offline-run-*"))) == 7


@pytest.mark.slow
def test_a_sweep_prunes_by_what_is_logged():
    define("""
        for epoch in range(1, 6 if config.size < 4 else 2000):
            ablatory.log(epoch, val_loss=config.size + 1 / epoch)
            time.sleep(0.05)
        return {"valid": {"loss": config.size}}
    """)
    options = ["objective=loss", "sampler=grid", "pruner=median"]
    words = ["size=range(1,6)", "launcher.workers=1", *(f"sweep.{each}" for each in options)]
    results = result_of("sweep", "--function", "job.main", *words)
    assert [trial["state"] for trial in results["trials"]] == ["complete"] * 3 + ["pruned"] * 2
    assert results["best"]["command"] == "ablatory train size=1 --function job.main"


@pytest.mark.slow
def test_an_interrupted_function_finds_its_checkpoint_and_keeps_its_curve():
    define("""
        saved = ablatory.context().checkpoints / "epoch.txt"
        if is_first := not saved.exists():
            ablatory.log(1, loss=3)
            saved.write_text("1")
            time.sleep(60)
        ablatory.log(2, loss=2)
        return {"test": {"draw": np.random.random(), "first": is_first}}
    """)
    with running("train", "--function", "job.main") as process:
        wait_until(lambda: any(Path("runs/work").glob("*/checkpoints/epoch.txt")))
        os.kill(process.pid, signal.SIGINT)
        process.communicate(timeout=60)
    run = result_of("train", "--function", "job.main")
    assert run["test"] == {"draw": np.random.RandomState(1).random(), "first": 0}
    curve = json.loads(Path(run["dir"], "call/result.json").read_text())["run"]["curve"]
    assert [point["loss"] for point in curve] == [3, 2]


@pytest.mark.slow
def test_it_runs_on_slurm(slurm):
    define("return {'test': {'job': int(os.environ['SLURM_JOB_ID'])}}")
    results = study("seed=1,2", "launcher=slurm", "launcher.poll_seconds=1")
    assert len(set(results["rows"][0]["metrics"]["job"]["values"])) == 2


def test_log_does_nothing_outside_a_run():
    source = "import sys, ablatory; ablatory.log(1, loss=2); sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", source], check=True)
    assert (ablatory.context(), os.listdir()) == (None, [])


@pytest.mark.slow
def test_a_killed_function_keeps_every_point_that_it_logged():
    define("""
        mark = ablatory.context().checkpoints / "halfway"
        for step in range(51, 101) if mark.exists() else range(1, 51):
            ablatory.log(step, train_loss=1 / step)
        if step == 50:
            mark.touch()
            os.kill(os.getpid(), 9)
        return {"test": {NAME: 1.0}}
    """)
    ablatory.train(function="job.main")
    result = Path(ablatory.train(function="job.main")["dir"], "call/result.json")
    curve = json.loads(result.read_text())["run"]["curve"]
    assert [(x["update"], x["train/loss"]) for x in curve] == [(n, 1 / n) for n in range(1, 101)]
