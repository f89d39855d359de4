"""Test sentences stay out of training, and the environment's values out of what is written."""

import json
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
from builders import contents, plan, toy, write_lines, write_pairs

import ablatory
from ablatory import InputError
from ablatory.config.environment import concealed_in
from ablatory.engine.store import Store
from ablatory.recipes.seq2seq.composer import Seq2SeqComposer
from ablatory.recipes.seq2seq.loading import LoadedRun
from ablatory.recipes.seq2seq.stored import find_trained
from ablatory.text import demo
from ablatory.text.encoded import EncodedSplit

pytestmark = pytest.mark.usefixtures("inline")

SPLITS = demo.generate(200)
LEAKED = [
    (SPLITS["test"][0][0].upper(), "a"),
    (SPLITS["test"][1][0].replace(" ", "  ").replace(".", " ."), "b"),
    SPLITS["valid"][0],
]
SECRET = "s3cr3t-0f-the-lab"


@pytest.mark.slow
def test_training_pairs_with_held_out_sources_are_left_out_and_counted():
    clean = plan(*toy()).id
    write_pairs("train.tsv", [*LEAKED, *SPLITS["train"]])
    results = ablatory.study(*toy())
    assert results["rows"][0]["runs"] == [clean]
    for table in (results, ablatory.report("all"), ablatory.data(*toy())):
        assert any("3 training pairs were left out" in text for text in table["warnings"])
    kept = ablatory.train(*toy("data.keep_overlap=true"))
    assert kept["data"]["train"] == 203
    assert "2 of 15 test sources also stand in the training data." in kept["warnings"]


@pytest.mark.slow
def test_every_named_test_set_and_a_ready_distilled_set_are_kept_apart():
    write_pairs("news.tsv", SPLITS["train"][:5])
    write_pairs("ready.tsv", [*LEAKED, *SPLITS["train"][:20]])
    words = toy("data.tests.news=news.tsv")
    assert ablatory.data(*words)["splits"]["train"]["pairs"] == 195
    assert ablatory.train(*words, "teacher=files", "teacher.train=ready.tsv")["data"]["train"] == 15
    with pytest.raises(InputError, match="nothing is left to train on"):
        plan(*toy("data.valid=train.tsv"))


def test_a_first_releases_run_is_loaded_with_the_validation_split_that_it_had():
    write_pairs("news.tsv", SPLITS["train"][::2])
    words = toy("data.valid=null", "data.test=news.tsv")
    run = ablatory.train(*words, "data.keep_overlap=true")
    file = Path(run["dir"], "run.json")
    manifest = json.loads(file.read_text())
    del manifest["notes"], manifest["config"]["data"]["keep_overlap"]
    file.write_text(json.dumps(manifest))
    loaded = LoadedRun.with_overrides(find_trained(run["id"], Store()), [], Seq2SeqComposer())
    todays = ablatory.data(*words)["splits"]["valid"]["pairs"]
    assert len(loaded.sources("valid")) == run["data"]["valid"] > todays


def test_a_file_of_links_has_lines_for_the_pairs_that_are_left_out():
    write_pairs("test.tsv", [("the cat", "x")])
    write_pairs("train.tsv", [("The cat", "a a"), ("a dog", "a b b")])
    write_lines("links", ["0-0 0-1", "0-0 1-1 1-2"])
    run = ablatory.train(*toy("decoder=nat_fertility", "tokenizer=word", "data.alignments=links"))
    split = EncodedSplit(Path(run["dir"], "prepare"), "train", Path(run["dir"], "align"))
    assert [each.tolist() for each in split.take([0])[2]] == [[1, 2, 1]]


def test_a_named_corpus_stays_as_it_is_and_its_overlap_is_counted():
    write_pairs("test.tsv", [(source.upper(), target) for source, target in SPLITS["train"][:4]])
    run = ablatory.train(*toy("data=demo", "data.pairs=200", "data.train=null"))
    assert run["data"]["train"] == 200
    assert "4 of 4 test sources also stand in the training data." in run["warnings"]


@pytest.mark.slow
def test_overlap_with_a_parents_or_a_teachers_training_data_is_found():
    write_pairs("wider.tsv", [*LEAKED[:2], *SPLITS["train"]])
    wider = ["data.train=wider.tsv", "data.test=valid.tsv"]
    first = ablatory.train(*toy(*wider))["id"]
    child = ablatory.train(*toy(f"trainer.init_from={first}"))["id"]
    of_teacher = "teacher.overrides={data.train:wider.tsv,data.test:valid.tsv}"
    for words, whose in [
        ([f"trainer.init_from={first}"], f"the parent {first}"),
        ([f"trainer.init_from={child}"], f"the parent {child}"),
        (["teacher=run", f"teacher.id={first}"], f"the teacher {first}"),
        (["teacher=at", of_teacher], "the teacher"),
    ]:
        found = ablatory.train(*toy(*words), dry_run=True)["warnings"]
        assert f"2 of 15 test sources stand in the training data of {whose}." in found


@pytest.fixture
def keyed(monkeypatch):
    """A component that fails unless it gets the secret, and then quotes it."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("KEY", SECRET)
    code = f"""
from ablatory.nn import Positions

class Keyed(Positions):
    def __init__(self, shape, api_key, headers, pin, fails):
        super().__init__(shape)
        assert (api_key, pin) == ("{SECRET}", 987654321)
        assert headers == [{{"auth": "Bearer " + api_key}}]
        if fails:
            raise ValueError("the server refused " + api_key)
"""
    write_lines("keyed.py", [code])
    monkeypatch.setenv("PIN", "987654321")
    settings = [
        "_target_: keyed.Keyed",
        "api_key: ${oc.env:KEY,unset}",
        "headers: [{auth: 'Bearer ${positions.api_key}'}]",
        "pin: ${oc.decode:${oc.env:PIN}}",
        "fails: false",
    ]
    write_lines("conf/positions/keyed.yaml", settings)
    return toy("positions=keyed")


@pytest.mark.slow
def test_a_value_from_the_environment_is_written_as_its_reference(keyed, monkeypatch):
    monkeypatch.setattr("ablatory.recipes.seq2seq.steps.distil.translator_of", lambda *_: list)
    words = [*keyed, "logger=wandb", "positions.fails=false,true", "teacher=at"]
    results = ablatory.study(*words, "positions.api_key=${oc.env:KEY}")
    good, bad = results["rows"]
    assert "refused ${oc.env:KEY}" in bad["missing"][0]["error"]
    shown = ablatory.runs("show", good["runs"][0])
    assert shown["config"]["positions"]["headers"] == [{"auth": "Bearer ${oc.env:KEY}"}]
    printed = [results, shown, ablatory.report("all"), ablatory.train(*keyed, dry_run=True)]
    written = [json.dumps(printed).encode(), *contents("reports").values()]
    written += [x for name, x in contents("runs").items() if not name.endswith(".pyc")]
    written = [x for x in written if b"class Keyed" not in x]  # the copy of the component
    assert not any(SECRET.encode() in x or b"987654321" in x for x in written)
    assert len(ablatory.generate(shown["id"], lines=["the cat"])) == 1
    monkeypatch.delenv("KEY")
    assert ablatory.report(shown["id"])["rows"][0]["runs"] == good["runs"]
    with pytest.raises(InputError, match="needs the environment variable KEY"):
        ablatory.generate(shown["id"], lines=["the cat"])


@pytest.mark.slow
def test_the_value_itself_is_in_the_id_and_a_path_from_it_is_found_again(keyed, monkeypatch):
    first = plan(*keyed).id
    monkeypatch.setenv("KEY", "another")
    assert plan(*keyed).id != first

    monkeypatch.setenv("CORPUS", str(Path.cwd()))
    monkeypatch.setenv("WIDTH", "16")
    words = toy("data.test=${oc.env:CORPUS}/test.tsv", "model.width=${oc.decode:${oc.env:WIDTH}}")
    run = ablatory.train(*words)
    assert (run["id"], run["config"]["data"]["test"]) == (
        plan(*toy()).id,
        "${oc.env:CORPUS}/test.tsv",
    )
    assert ablatory.report(run["id"], "report.metric=ter")["rows"][0]["metrics"]["ter"]["mean"] > 0
    monkeypatch.delenv("CORPUS")
    monkeypatch.delenv("WIDTH")
    assert len(ablatory.generate(run["id"], lines=["the cat"])) == 1


def test_a_secret_is_kept_out_of_a_message_that_escapes_it(monkeypatch):
    monkeypatch.setenv("KEY", secret := 'hush"\\ü/\nhush-hush')
    for message in (repr(secret), json.dumps(secret), quote(secret), secret.splitlines()[1]):
        assert "hush" not in concealed_in(message, {"key": "${oc.env:KEY}"})
    monkeypatch.setenv("KEY", SECRET)
    with pytest.raises(InputError, match=r"oc\.env:KEY") as refusal:
        plan(*toy("model.width=${oc.env:KEY}"))
    assert SECRET not in str(refusal.value)
