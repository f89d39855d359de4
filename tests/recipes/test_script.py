"""Any program, through the public commands."""

import json
import os
import signal
import sys
import textwrap
from pathlib import Path

import pytest
from builders import write_lines
from processes import running, wait_until
from warm import is_alive

import ablatory
from ablatory import InputError
from ablatory.engine.launch.launcher import Launcher

PYTHON = "python train.py"
ECHO = """
    import json, os, sys
    json.dump(sys.argv[1:], open(os.environ["ABLATORY_OUTPUT"] + "/words.json", "w"))
    print('{"test": {"accuracy": 1}}')
"""


@pytest.fixture(autouse=True)
def this_python(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("WANDB_MODE", "disabled")


def define(code, name="train.py"):
    write_lines(name, textwrap.dedent(code).strip().splitlines())


def train(*words, script=PYTHON, **flags):
    return ablatory.train(*words, script=script, **flags)


def run_id(*words, **flags):
    return train(*words, dry_run=True, **flags)["id"]


def words_of(run):
    return json.loads(Path("runs", run["id"], "script/words.json").read_text())


def means(results, metric="accuracy"):
    return [row["metrics"][metric]["mean"] for row in results["rows"]]


@pytest.mark.slow
def test_a_shell_script_gets_its_table_and_is_not_run_twice():
    define("""echo "{\\"test\\": {\\"accuracy\\": $1.0$2}}" > "$ABLATORY_RESULT" """, "run.sh")
    first, again = (
        ablatory.study("depth=2,6", "seed=1,2,3", script="sh run.sh {depth} {seed}") for _ in "12"
    )
    assert means(first) == pytest.approx([2.02, 6.02])
    assert first["answers"][1]["verdict"] == "better"
    assert (len(first["steps"]["ran"]), again["steps"]["ran"]) == (6, [])
    assert "--script 'sh run.sh {depth} {seed}'" in first["command"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("", ["--seed=1", "--name=a b; $(touch x)", "--opt.lr=0.5"]),
        ("-n {name} --lr={opt.lr} {{x}}", ["-n", "a b; $(touch x)", "--lr=0.5", "{x}"]),
        ("go {overrides}", ["go", "seed=1", "name=a b; $(touch x)", "+opt.lr=0.5"]),
    ],
)
def test_values_arrive_as_single_arguments(command, expected):
    define(ECHO)
    run = train("name='a b; $(touch x)'", "+opt.lr=0.5", script=f"{PYTHON} {command}")
    assert sorted(words_of(run)) == sorted(expected)


@pytest.mark.slow
def test_argparse_gets_each_value_in_the_form_that_it_declares():
    define("""
        import argparse, json, os
        parser = argparse.ArgumentParser()
        parser.add_argument("--batch-size", type=int)
        parser.add_argument("--augment", action="store_true")
        parser.add_argument("--bias", type=bool, default=True)
        parser.add_argument("--norm", action=argparse.BooleanOptionalAction, default=True)
        parser.add_argument("--widths", type=int, nargs="+")
        parser.add_argument("--lr_decay", type=float)
        given = vars(parser.parse_known_args()[0])
        json.dump(given, open(os.environ["ABLATORY_OUTPUT"] + "/words.json", "w"))
        print('{"test": {"accuracy": 1}}')
    """)
    values = {"batch_size": 8, "augment": False, "bias": False, "norm": False}
    values |= {"widths": [4, 2], "lr_decay": None}
    assert words_of(train(*(f"{key}={json.dumps(x)}" for key, x in values.items()))) == values
    assert words_of(train("augment=true"))["augment"] is True
    for word, fault in [("lr=1", "unknown option.*'lr'"), ("augment=3", "true or false")]:
        with pytest.raises(InputError, match=fault):
            train(word)


@pytest.mark.slow
@pytest.mark.parametrize("config_name", [None, "main"])
def test_a_hydra_program_takes_groups_and_counts_the_files_that_it_may_choose(config_name):
    define("""
        import hydra
        @hydra.main(config_path="conf", config_name="main", version_base=None)
        def main(config):
            score = config.model.size * config.model.rate + config.seed + config.more
            print('{"test": {"accuracy": %s}}' % score)
        main()
    """)
    write_lines("conf/main.yaml", ["defaults: [{model: small}, _self_]", "seed: null"])
    write_lines("conf/model/small.yaml", ["size: 1", "rate: 1"])
    write_lines("conf/model/big.yaml", ["size: 100", "rate: 1"])
    words, flags = ("model=big", "model.rate=3", "+more=10"), {"config_name": config_name}
    run = train(*words, **flags)
    assert run["test"] == {"accuracy": 311}
    write_lines("conf/model/huge.yaml", ["size: 1000"])
    assert run_id(*words, **flags) == run["id"]
    write_lines("conf/model/big.yaml", ["size: 200", "rate: 1"])
    assert run_id(*words, **flags) != run["id"]


@pytest.mark.slow
def test_the_id_covers_what_the_command_runs_and_names_and_no_more():
    define("python code/train.py --data data.txt", "run.sh")
    files = {"code/train.py": "import net", "code/net.py": "from lib import act"}
    files |= {"code/lib/act.py": "x = 1", "data.txt": "1", "words.txt": "1", "more.txt": "1"}
    for name, text in (files | {"code/plot.py": "import net"}).items():
        define(text, name)

    def now():
        return run_id("vocabulary=words.txt", script="sh run.sh --in data.txt", depends="more.txt")

    seen = [now()]
    define("import net, os", "code/plot.py")
    define("import net  # the model", "code/train.py")
    assert now() == seen[0]
    for name, text in files.items():
        define(f"{text}\ny = 2", name)
        seen.append(now())
    assert len(set(seen)) == len(files) + 1


@pytest.mark.slow
@pytest.mark.parametrize("script", [PYTHON, "python -m train"])
def test_a_waiting_run_has_the_code_that_was_planned(script, monkeypatch):
    define("""import net; print('{"test": {"accuracy": %s}}' % net.size)""")
    define("size = 1", "net.py")
    fill = Launcher.fill

    def edit_first(launcher):
        define("size = 22", "net.py")
        fill(launcher)

    monkeypatch.setattr(Launcher, "fill", edit_first)
    assert [train(script=script)["test"]["accuracy"] for _ in "12"] == [1, 22]


def test_runs_keep_their_own_files_and_leave_the_projects_alone():
    define('echo "$1" > best.pt; sleep 0.2; echo "{\\"test\\": {\\"n\\": $(cat best.pt)}}"', "r.sh")
    Path("best.pt").write_text("by hand")
    results = ablatory.study("n=1,2", "seed=1", "launcher.workers=2", script="sh r.sh {n}")
    assert (means(results, "n"), Path("best.pt").read_text()) == ([1, 2], "by hand")
    assert sorted(x.read_text() for x in Path("runs").glob("r*/script/files/*")) == ["1\n", "2\n"]


def test_a_run_that_wrote_over_a_shared_checkpoint_has_no_score():
    define("""sleep 0.02; echo 1 > "model$1.pt"; echo '{"test": {"n": 1}}'""", "r.sh")
    Path("model1.pt").write_text("by hand")
    assert "all runs share" in train(script="sh r.sh {seed}")["error"]


@pytest.mark.slow
def test_each_bad_run_fails_alone_with_its_reason():
    define("""
        import sys, time
        how = sys.argv[1]
        print("on the way")
        if how == "crash": raise ValueError("no such layer")
        if how == "hang": time.sleep(600)
        if how == "nan": print('{"test": {"accuracy": NaN}}')
        if how == "fine": print('{"test": {"accuracy": 0.5}}\\nbye')
    """)
    words = "how=fine,crash,hang,nan,mute", "seed=1", "launcher.time_limit=3"
    results = ablatory.study(*words, script=f"{PYTHON} {{how}}")
    fine, *others = results["rows"]
    assert fine["metrics"]["accuracy"]["mean"] == 0.5
    reasons = ["status 1: ValueError: no such layer", "time_limit=3", "NaN", "reported nothing"]
    for row, reason in zip(others, reasons, strict=True):
        assert reason in row["missing"][0]["error"]
    for run in (fine["runs"][0], others[0]["failed"][0]):
        assert "on the way" in json.dumps(ablatory.runs("logs", run))


@pytest.mark.slow
def test_a_program_that_ignores_its_seed_gets_no_verdict():
    define("""echo "{\\"test\\": {\\"accuracy\\": [$(yes $1, | head -50 | xargs) 1]}}" """, "r.sh")
    results = ablatory.study("n=0,1", "seed=1,2,3", script="sh r.sh {n}")
    assert results["answers"][1]["verdict"] == "no spread"


def test_it_has_the_callers_path_and_its_threads(monkeypatch):
    define(
        """echo "{\\"test\\": {\\"n\\": $OMP_NUM_THREADS, \\"path\\": ${#PYTHONPATH}}}" """, "r.sh"
    )
    monkeypatch.setenv("PYTHONPATH", "lib")
    assert train("launcher.threads=2", script="sh r.sh")["test"] == {"n": 2, "path": 3}


@pytest.mark.parametrize(
    ("script", "words", "fault"),
    [
        ("python trian.py", [], "no file trian.py"),
        ("pyhton train.py", [], "pyhton is not found"),
        ("train.py", [], "name its interpreter"),
        (f"{PYTHON} | tee log", [], "runs no shell"),
        (f"A=1 {PYTHON}", [], "env A=1"),
        (f"{PYTHON} 'open", [], "no closing quotation"),
        (f"{PYTHON} {{rate}}", [], "{rate}, which has no value"),
        (f"{PYTHON} {{rate}}", ["rate=1", "depth=1,2"], "varying depth would change nothing"),
    ],
)
def test_what_cannot_work_is_refused_before_any_run(script, words, fault):
    define(ECHO)
    with pytest.raises(InputError, match=fault):
        ablatory.study(*words, script=script)


@pytest.mark.slow
def test_progress_feeds_the_curve_and_the_pruner():
    define("""
        import sys, time, ablatory
        size = int(sys.argv[1])
        for epoch in range(1, 6 if size < 4 else 2000):
            ablatory.log(epoch, val_loss=size + 1 / epoch)
            time.sleep(0.05)
        print('{"valid": {"loss": %s}}' % size)
    """)
    words = "size=range(1,6)", "sweep.objective=loss", "sweep.pruner=median", "sweep.sampler=grid"
    trials = ablatory.sweep(*words, "launcher.workers=1", script=f"{PYTHON} {{size}}")["trials"]
    assert [trial["state"] for trial in trials] == ["complete"] * 3 + ["pruned"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_a_run_stops_its_children_and_it_resumes(stop):
    code = f"""
        test -e "$ABLATORY_CHECKPOINTS/half" && echo '{{"test": {{"n": 1}}}}' && exit
        touch "$ABLATORY_CHECKPOINTS/half"
        sh -c 'trap "" TERM; echo $$ > {Path.cwd()}/new; mv {Path.cwd()}/new {Path.cwd()}/child; exec sleep 600' &
        wait
    """  # noqa: E501
    define(code, "r.sh")
    with running("train", "--script", "sh r.sh") as process:
        wait_until(Path("child").exists)
        os.kill(process.pid, stop)
        process.communicate(timeout=60)
    wait_until(lambda: not is_alive(int(Path("child").read_text())), 30)
    assert train(script="sh r.sh")["status"] == "done"


@pytest.mark.slow
def test_it_runs_on_slurm(slurm):
    define(ECHO)
    assert words_of(train("launcher=slurm", "launcher.poll_seconds=0.2")) == ["--seed=1"]
