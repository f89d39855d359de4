import json
import re
import shlex
import sys
import textwrap
from pathlib import Path

import pytest
from builders import REPOSITORY, InlinePool, command_line, curve_of, toy, write_lines

import ablatory
from ablatory import InputError
from ablatory.cli.main import main
from ablatory.config.fingerprint import fingerprint
from ablatory.engine.own_code import MOST_PARSED, OwnCode

GUIDE = (REPOSITORY / "docs/components.md").read_text()


@pytest.fixture(autouse=True)
def documented_files(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, text in re.findall(r"^`(\S+)`\n\n```\w+\n(.*?)```", GUIDE, re.DOTALL | re.MULTILINE):
        write_lines(name, [text])


def planned(*overrides):
    return ablatory.train(*toy("positions=fading", *overrides), config_dir="my_conf", dry_run=True)


@pytest.mark.slow
def test_the_documented_example_runs_and_generates_from_another_folder(tmp_path):
    words = shlex.split(re.search(r"```sh\nablatory (.*)", GUIDE)[1])
    done = command_line(*words, *toy(), "--json")
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    baseline, fading = results["rows"]
    assert len(fading["runs"]) == 3
    assert fading["valid"]["loss"] != baseline["valid"]["loss"]
    assert not any("code" in warning for warning in results["warnings"])
    (tmp_path / "elsewhere").mkdir()
    done = command_line("generate", fading["runs"][0], input="the cat\n\nhi", cwd="elsewhere")
    assert (done.returncode, done.stdout.count("\n")) == (0, 3), done.stderr


@pytest.mark.slow
def test_the_documented_iterative_decoder_passes_the_contract_and_trains(inline):
    [line] = re.findall(r"^ablatory (check .*)", GUIDE, re.MULTILINE)
    assert main(shlex.split(line)) == 0
    words = toy("decoder=mending", "search=mend", "search.passes=0,2")
    results = ablatory.study(*words, config_dir="my_conf")
    assert results["steps"]["ran"].count("train") == results["steps"]["ran"].count("align") == 1
    assert "train/mending" in curve_of(ablatory.runs("show", results["rows"][1]["runs"][0]))[0]
    maps = ablatory.inspect(results["rows"][1]["runs"][0])["sentence"]["attention"]
    assert [each["pass"] for each in maps if each["kind"] == "cross"] == [1, 2, 3]


@pytest.mark.slow
def test_the_documented_stepwise_decoder_passes_the_contract():
    found = ablatory.check("decoder=running_mean", "search=beam", config_dir="my_conf")
    assert [each["error"] for each in found["checks"]] == [None] * 8


@pytest.mark.slow
def test_the_contract_catches_a_decoder_that_sees_the_future(monkeypatch):
    monkeypatch.setattr("ablatory.recipes.seq2seq.contract.checks.MOST_UPDATES", 10)
    code = """
from ablatory.models import AutoregressiveDecoder

class Peeking(AutoregressiveDecoder):
    def forward(self, memory, target):
        return super().forward(memory, target) + self.words(target)
"""
    write_lines("peeking.py", [code])
    checks = ablatory.check("decoder._target_=peeking.Peeking")["checks"]
    passed = {each["name"]: each["passed"] for each in checks}
    assert not passed["its steps give the loss of one pass"]
    assert passed["padding and neighbours change nothing"]


@pytest.mark.slow
def test_the_contract_catches_promises_that_a_decoder_has_only_inherited(monkeypatch):
    monkeypatch.setattr("ablatory.recipes.seq2seq.contract.checks.MOST_UPDATES", 10)
    code = """
from ablatory.models import AutoregressiveDecoder

class Heedless(AutoregressiveDecoder):
    def start(self, memory):
        return super().start(memory._replace(summary=memory.states[:, 0]))

    def loss(self, memory, batch, smoothing):
        return super().loss(memory, batch._replace(teacher=None), smoothing)
"""
    write_lines("heedless.py", [code])
    checks = ablatory.check("decoder._target_=heedless.Heedless")["checks"]
    assert {each["name"] for each in checks if not each["passed"]} - {"it learns a few pairs"} == {
        "it imitates a teacher",
        "without attention it reads the summary alone",
    }


def test_its_code_is_part_of_the_id_but_its_comments_are_not():
    first, file = planned()["id"], Path("fading.py")
    file.write_text("# A remark.\n" + file.read_text().replace("Lowers", "Cuts"))
    assert planned()["id"] == first
    file.write_text(file.read_text().replace("-self.slope", "-2 * self.slope"))
    assert planned()["id"] != first


def test_a_class_that_takes_the_name_of_its_base_counts_where_it_is_defined():
    text = "from fading import Fading\nclass Fading(Fading):\n    x = {}"
    write_lines("again.py", [text.format(1)])
    first = planned("positions._target_=again.Fading")["id"]
    write_lines("again.py", [text.format(22)])
    assert planned("positions._target_=again.Fading")["id"] != first


def test_an_edit_to_a_module_that_it_imports_is_other_code():
    write_lines("fading.py", ["import helper", Path("fading.py").read_text()])
    codes = []
    for value in (1, 22):
        write_lines("helper.py", [f"SCALE = {value}"])
        codes.append(OwnCode([str(Path.cwd())]).packages(["fading.Fading"]))
    assert codes[0]["fading"] != codes[1]["fading"]


def test_a_large_installed_library_is_named_without_being_parsed(monkeypatch):
    for number in range(MOST_PARSED):
        write_lines(f"site-packages/large/m{number}.py", ["x = 1"])
    write_lines("site-packages/large/__init__.py", ["class Part: pass"])
    monkeypatch.delattr("ablatory.engine.own_code.fingerprint")
    codes = []
    for value in (1, 1, 2):
        write_lines("site-packages/large/m0.py", [f"x = {value}"])
        codes.append(OwnCode([str(Path("site-packages").resolve())]).packages(["large.Part"]))
    assert codes[0] == codes[1] != codes[2]


def test_a_queued_run_takes_its_code_as_it_was_planned(inline, monkeypatch):
    write_lines("helper_of_frozen.py", ["SCALE = 1"])
    write_lines("table.txt", ["beside"])
    checks = [
        "import pathlib, helper_of_frozen",
        "assert helper_of_frozen.SCALE == 1",
        "assert pathlib.Path(__file__).with_name('table.txt').exists()",
    ]
    write_lines("frozen.py", [*checks, Path("fading.py").read_text()])
    start = InlinePool.start

    def edit_then_start(pool, task):
        write_lines("frozen.py", ["raise ValueError('edited')"])
        write_lines("helper_of_frozen.py", ["SCALE = 22"])
        start(pool, task)

    monkeypatch.setattr(InlinePool, "start", edit_then_start)
    words = toy("positions=fading", "positions._target_=frozen.Fading")
    run = ablatory.train(*words, config_dir="my_conf")
    assert (run["status"], run["error"]) == ("done", None)


def test_its_fingerprint_is_the_same_in_every_python():
    file = Path(write_lines("any.py", ["def f(d, n=None):", """    return f"{d['a']:>{n}}!" """]))
    assert fingerprint([file]) == "a5cac0ff72a0f433"


@pytest.mark.slow
@pytest.mark.parametrize("source", [".inner.fading", "lab.inner.fading"])
def test_a_class_that_a_package_reexports_counts_where_it_is_defined(source):
    write_lines("lab/__init__.py", [f"from {source} import Fading", "raise SystemExit"])
    file = Path(write_lines("lab/inner/fading.py", [Path("fading.py").read_text()]))
    first = planned("positions._target_=lab.Fading")["id"]
    file.write_text(file.read_text() + "STRENGTH = 2\n")
    assert planned("positions._target_=lab.Fading")["id"] != first


@pytest.mark.slow
@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("positions.slop=1", "did you mean 'positions.slope'"),
        ("positions.slope=steep", "should be of type float"),
        ("positions._target_=fading.Fadin", "did you mean 'Fading'"),
        ("positions._target_=absent.Fading", "cannot be found"),
        ("+positions.slpe=1", "did you mean 'positions.slope'"),
        ("+positions.needs=[syntax]", "needs 'syntax'"),
    ],
)
def test_its_faults_are_refused_when_planning(override, message):
    with pytest.raises(InputError, match=message):
        planned(override)


def test_a_metric_and_a_search(inline):
    write_lines("conf/metrics/exact.yaml", [GUIDE.rpartition("```yaml\n")[2].rstrip("`\n")])
    write_lines("conf/search/copy.yaml", ["_target_: my_metrics.Copy"])
    code = """
from ablatory.metrics import SentenceMean

class Exact(SentenceMean):
    def sentence(self, hypothesis, references):
        return 100.0 * (hypothesis in references)

class Copy:
    def __call__(self, model, source, max_length):
        return [row[: row.index(3)] for row in source.tolist()]
"""
    write_lines("my_metrics.py", [code])
    write_lines("same.tsv", ["the cat\tthe cat", "the dog\tthe cat"])
    overrides = toy("metrics=[bleu,exact]", "data.test=same.tsv", "search=greedy,copy")
    assert ablatory.study(*overrides)["rows"][1]["metrics"]["exact"]["delta"] == 50


def test_the_argument_that_it_is_given_is_no_key():
    with pytest.raises(InputError, match=r"unknown key 'positions\.shape'"):
        planned("+positions.shape=1")
    file = Path("fading.py")
    file.write_text(file.read_text().replace("shape, slope", "shape, /, slope"))
    assert planned("positions.slope=0.1")["config"]["positions"]["slope"] == 0.1


def test_a_protocol_that_it_only_claims_is_refused_before_training(inline):
    words = toy("decoder=running_mean", "decoder.provides=[stepwise,parallel]")
    run = ablatory.train(*words, config_dir="my_conf")
    assert "RunningMean is no Parallel decoder: it lacks `fill`, `plan`, `read`" in run["error"]
    assert not list(Path("runs").glob("steps/train-*"))


def test_only_a_part_of_the_model_may_read_a_setting_that_is_otherwise_idle():
    write_lines("idle_metric.py", ["class Exact: ..."])
    write_lines("my_conf/metrics/exact.yaml", ["exact: {_target_: idle_metric.Exact}"])
    words = toy("encoder=lstm", "decoder=lstm", "model.ffn=32,64", "metrics=[bleu,exact]")
    with pytest.raises(InputError, match=r"varying model\.ffn would change nothing"):
        ablatory.study(*words, config_dir="my_conf", dry_run=True)
    assert ablatory.study(*words, "positions=fading", config_dir="my_conf", dry_run=True)["plan"]


@pytest.mark.slow
def test_a_metric_of_ones_own_chooses_the_checkpoint(inline):
    source = """
        from ablatory.metrics import SentenceMean

        class Later(SentenceMean):
            lower_is_better, calls = True, 0

            def sentences(self, hypotheses, references, sources):
                self.calls += 1
                return [abs(self.calls - 2)] * len(hypotheses)
    """
    Path("watched.py").write_text(textwrap.dedent(source))
    write_lines("conf/metrics/later.yaml", ["later:", "  _target_: watched.Later"])
    words = toy("trainer.monitor=later", "trainer.validate_every=2")
    with pytest.raises(InputError, match="must be in `metrics` too"):
        ablatory.train(*words)
    run = ablatory.train(*words, "metrics=[chrf,later]")
    assert run["train"]["checkpoints"] == [4]


def test_bounds_in_a_constructor_are_checked_as_a_packaged_ones_are():
    source = """
        from ablatory.config.settings import Count
        from ablatory.nn import Positions

        class Bounded(Positions):
            def __init__(self, shape, reach: Count, loose: int):
                super().__init__(shape)
    """
    Path("bounded.py").write_text(textwrap.dedent(source))
    write_lines("conf/positions/mine.yaml", ["_target_: bounded.Bounded", "reach: 2", "loose: 0.5"])
    assert ablatory.train(*toy("positions=mine"), dry_run=True)["plan"]
    for words in (
        ["positions=mine", "positions.reach=0"],
        ["positions=learned", "positions.max_length=0"],
    ):
        with pytest.raises(InputError, match="=0 is not valid: it should be greater than 0"):
            ablatory.train(*toy(*words), dry_run=True)
