import json
import shutil
from pathlib import Path

import pytest
import sacrebleu
from builders import toy, write_lines, write_pairs

import ablatory
from ablatory import InputError
from ablatory.engine.store import Store
from ablatory.text import demo

pytestmark = pytest.mark.usefixtures("inline")

EVERY_STEP = ["prepare", "train", "decode", "score"]


def edit_record(run, kind, change):
    file = Path(run["dir"], kind, "step.json")
    record = json.loads(file.read_text())
    change(record)
    file.write_text(json.dumps(record))


def as_if_by_other_code(record):
    record["context"]["code"]["ablatory"] = "other"


@pytest.mark.slow
def test_a_run_describes_itself_and_its_score_is_sacrebleus():
    run = ablatory.train(*toy("trainer.max_steps=40"))
    assert run["steps"] == {"ran": EVERY_STEP, "reused": []}
    assert run["data"] == {"train": 200, "valid": 12, "test": 15}
    outputs = Path(run["hypotheses"]).read_text().splitlines()
    references = [target for _, target in demo.generate(200)["test"][:15]]
    assert run["test"]["chrf"] == pytest.approx(sacrebleu.corpus_chrf(outputs, [references]).score)
    assert run["test"]["chrf"] > 0
    shown = ablatory.runs("show", run["dir"])
    assert [shown] == ablatory.runs()["runs"]
    assert {key for key in shown if shown[key] != run[key]} == {"steps"}


@pytest.mark.slow
def test_only_what_is_missing_is_made():
    ablatory.train(*toy())
    assert ablatory.train(*toy())["steps"] == {"ran": [], "reused": EVERY_STEP}
    assert ablatory.train(*toy("search=beam"))["steps"]["ran"] == ["decode", "score"]
    assert ablatory.train(*toy("metrics=[ter]"))["steps"]["ran"] == ["score"]


def test_a_dry_run_writes_nothing():
    assert ablatory.train(*toy(), dry_run=True)["steps"] == {"ran": EVERY_STEP, "reused": []}
    assert ablatory.study(*toy("seed=1,2"), dry_run=True)["steps"]["ran"].count("train") == 2
    assert not Path("runs").exists()
    assert not Path("reports").exists()


@pytest.mark.slow
def test_other_code_is_said_aloud_and_fresh_remakes_it_with_all_downstream():
    run = ablatory.train(*toy())
    assert ablatory.train(*toy(), fresh=True)["steps"]["ran"] == []
    edit_record(run, "train", as_if_by_other_code)
    assert "another version of the code" in ablatory.train(*toy())["warnings"][0]
    again = ablatory.train(*toy(), fresh=True)
    assert (again["steps"]["ran"], again["warnings"]) == (EVERY_STEP[1:], [])
    assert ablatory.train(*toy())["warnings"] == []


def test_outputs_of_weights_that_were_replaced_are_not_reused():
    run = ablatory.train(*toy())
    edit_record(run, "train", lambda record: record.update(digest="remade"))
    assert ablatory.train(*toy())["steps"]["ran"] == ["decode", "score"]


def test_a_removed_corpus_step_costs_no_training():
    run = ablatory.train(*toy())
    shutil.rmtree(Path(run["dir"], "prepare").resolve())
    assert ablatory.train(*toy())["steps"]["ran"] == []
    assert "train" not in ablatory.train(*toy("search=beam"))["steps"]["ran"]


def test_retrained_weights_are_decoded_again_for_every_row():
    shutil.rmtree(Path(ablatory.train(*toy())["dir"], "train").resolve())
    assert ablatory.study(*toy("search=greedy,beam"), dry_run=True)["steps"]["reused"] == [
        "prepare"
    ]


def test_unusable_pairs_are_counted_and_no_test_line_vanishes():
    toy()
    pairs = demo.generate(200)["train"]
    long = " ".join(["the cat"] * 200)
    write_pairs("train.tsv", [*pairs, ("a cat", ""), ("x", long)])
    write_lines("test.en", [pairs[0][0], "", long])
    write_lines("test.xx", ["a", "b", "c"])
    results = ablatory.study(*toy("data.test=[test.en,test.xx]", "data.keep_overlap=true"))
    run = ablatory.runs("show", results["rows"][0]["runs"][0])
    assert run["data"] == {"train": 200, "valid": 12, "test": 3}
    assert Path(run["hypotheses"]).read_text().split("\n")[1::2] == ["", ""]
    assert results["warnings"][2:5] == [
        "1 of 3 test sources also stand in the training data.",
        "1 of 3 test sources were cut to data.max_length tokens.",
        "Training pairs were dropped: 1 empty, 1 too long.",
    ]


def test_a_corpus_that_changes_while_the_run_waits_is_not_used(monkeypatch):
    create = Store.create

    def edit_then_create(store):
        write_pairs("test.tsv", [("a", "b")])
        create(store)

    overrides = toy()
    monkeypatch.setattr(Store, "create", edit_then_create)
    assert "test.tsv changed" in ablatory.train(*overrides)["error"]


@pytest.mark.slow
def test_generate_gives_a_line_for_each_line_and_agrees_with_the_run():
    run = ablatory.train(*toy("trainer.max_steps=40"))
    beam = ablatory.train(*toy("trainer.max_steps=40", "search=beam", "search.beam_size=3"))
    sources = [source for source, _ in demo.generate(200)["test"][:15]]
    for each, overrides in ((run, []), (beam, ["search=beam", "search.beam_size=3"])):
        expected = Path(each["hypotheses"]).read_text().splitlines()
        found = ablatory.generate(run["id"], *overrides, lines=["", *sources, " \t"])
        assert found == ["", *expected, ""]
    with pytest.raises(InputError, match="only `search`, `launcher`"):
        ablatory.generate(run["id"], "model.width=8", lines=[])


@pytest.mark.slow
def test_runs_are_found_by_prefix_and_compared():
    first, second = ablatory.train(*toy()), ablatory.train(*toy("seed=2"))
    assert ablatory.runs("diff", first["id"][:8], second["dir"])["config"] == {"seed": [1, 2]}
    for name, message in (("r", "could be 2 runs"), ("x", "no run 'x'")):
        with pytest.raises(InputError, match=message):
            ablatory.runs("show", name)


def test_a_store_from_a_later_version_is_refused():
    write_lines("runs/store.json", ['{"format": 99}'])
    with pytest.raises(InputError, match="format 99"):
        ablatory.runs()
