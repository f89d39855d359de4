"""How long a run trains, where the user has said nothing and where they have."""

import json
import shutil
from pathlib import Path

import pytest
from builders import plan, toy, write_lines, write_pairs

import ablatory
from ablatory.commands.train import run_config
from ablatory.config.places import packaged
from ablatory.recipes.seq2seq.released import with_released_defaults


def corpus(pairs):
    """Its targets have 75 bytes each, about as Multi30k's do."""
    write_pairs(
        "train.tsv", [(f"source {n}", f"{n:05} " + "word " * 13 + "ends") for n in range(pairs)]
    )
    return [word for word in toy() if "max_steps" not in word]


def budget(*words):
    config = ablatory.train(*words, dry_run=True)["config"]
    return (
        config["trainer"]["max_epochs"],
        config["trainer"]["max_steps"],
        config["model"]["dropout"],
    )


@pytest.mark.parametrize(
    ("pairs", "epochs", "dropout"), [(300, 100, 0.2), (3000, 34, 0.2), (20_000, 6, 0)]
)
def test_a_small_corpus_gets_more_epochs_and_dropout(pairs, epochs, dropout):
    assert budget(*corpus(pairs)) == (epochs, None, dropout)


@pytest.mark.parametrize(
    ("pairs", "epochs", "dropout"), [(3000, 13, 0.1), (6000, 7, 0), (20_000, 2.2, 0)]
)
def test_the_fast_preset_takes_about_a_third_of_the_epochs(pairs, epochs, dropout):
    assert budget(*corpus(pairs), "preset=fast") == (epochs, None, dropout)


@pytest.mark.slow
def test_a_typed_size_or_tokenizer_keeps_nothing_of_the_presets():
    typed = ["data=multi30k", "model=base", "tokenizer=pretokenized"]
    plain, fast = run_config(*typed), run_config(*typed, "preset=fast")
    assert (fast["model"], fast["tokenizer"]) == (plain["model"], plain["tokenizer"])
    assert fast["optim"]["lr"] == plain["optim"]["lr"]
    assert run_config("data=tsp", "preset=fast")["tokenizer"] == run_config("data=tsp")["tokenizer"]
    assert run_config("data=multi30k", "preset=fast")["tokenizer"]["vocab_size"] == 8000


@pytest.mark.slow
@pytest.mark.parametrize(
    "words", ["preset=fast", "preset=fast data=tsp", "decoder=cmlm model=base"]
)
def test_a_copy_of_the_packaged_files_changes_nothing(words):
    words = ["data=multi30k", *words.split()]
    usual = run_config(*words)
    shutil.copytree(packaged("conf"), "conf")  # as when an installed ablatory runs in a clone
    assert run_config(*words) == usual


def test_an_edited_file_holds_also_under_a_copy_that_builds_on_it():
    shutil.copytree(packaged("conf"), "conf")
    auto = Path("conf/trainer/auto.yaml")
    auto.write_text(auto.read_text().replace("max_epochs: auto", "max_epochs: 20"))
    trainer = run_config("data=demo", "trainer=cpu")["trainer"]
    assert (trainer["max_epochs"], trainer["accelerator"]) == (20, "cpu")


@pytest.mark.slow
def test_training_may_end_within_an_epoch(inline):
    words = [word for word in toy() if "max_steps" not in word]
    whole, part = (ablatory.train(*words, f"trainer.max_epochs={x}") for x in (2, 1.5))
    same = ablatory.train(*words, "trainer.max_epochs=2.0")
    records = (Path(run["dir"], "train/step.json") for run in (whole, part))
    updates = [json.loads(file.read_text())["summary"]["updates"] for file in records]
    assert (same["id"], updates[1]) == (whole["id"], round(0.75 * updates[0]))


def test_what_the_user_sets_stays():
    words = corpus(3000)
    assert budget(*words, "model.dropout=0") == (34, None, 0)
    assert budget(*words, "trainer.max_epochs=6") == (6, None, 0)
    assert budget(*words, "trainer.max_steps=60") == (None, 60, 0)
    assert run_config(*words)["trainer"]["max_epochs"] == "auto"


def test_a_row_that_trains_for_longer_has_the_dropout_of_the_others():
    rows = ["rows:", "  usual: {}", "  longer: {trainer.max_epochs: 60}"]
    planned = ablatory.study(write_lines("study.yaml", rows), *corpus(3000), dry_run=True)
    assert [budget(*row["overrides"]) for row in planned["rows"]] == [
        (34, None, 0.2),
        (60, None, 0.2),
    ]
    assert any("3,000 pairs is small" in text for text in planned["warnings"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "lines", "word"),
    [
        (
            "experiment/short",
            ["# @package _global_", "trainer: {max_steps: 60}"],
            "+experiment=short",
        ),
        ("experiment/short", ["# @package trainer", "max_steps: 60"], "+experiment=short"),
        (
            "experiment/short",
            ["# @package _global_", "defaults: [base, _self_]"],
            "+experiment=short",
        ),
        (
            "trainer/short",
            ["# @package _global_", "defaults: [auto@trainer, _self_]", "trainer: {max_steps: 60}"],
            "trainer=short",
        ),
        (
            "data/short",
            ["# @package _global_", "defaults: [demo, _self_]", "trainer: {max_steps: 60}"],
            "data=short",
        ),
    ],
)
def test_a_limit_in_a_users_file_lifts_the_other_as_a_typed_one_does(name, lines, word):
    write_lines("conf/experiment/base.yaml", ["# @package _global_", "trainer: {max_steps: 60}"])
    write_lines(f"conf/{name}.yaml", lines)
    assert budget(word) == budget("trainer.max_steps=60") == (None, 60, 0)
    assert budget(word, "trainer.max_epochs=2") == (2, None, 0)


def test_a_typed_corpus_and_trainer_leave_a_study_files_limit_alone():
    study = write_lines("study.yaml", ["base: {trainer.max_epochs: 60}"])
    [row] = ablatory.study(study, *corpus(3000), dry_run=True)["rows"]
    assert budget(*row["overrides"]) == (60, None, 0)


def test_an_experiment_beats_a_users_group_file_and_a_packaged_file_what_it_builds_on():
    write_lines("conf/optim/mine.yaml", ["defaults: [adam, _self_]", "lr: 0.5"])
    write_lines("conf/experiment/fast.yaml", ["# @package _global_", "optim: {lr: 0.25}"])
    assert run_config("optim=mine", "+experiment=fast")["optim"]["lr"] == 0.25
    write_lines("conf/logger/wandb.yaml", ["{mode: online, project: lab, entity: null}"])
    assert run_config("logger=none")["logger"] == {
        "mode": "disabled",
        "project": "lab",
        "entity": None,
    }


def test_the_command_of_a_released_run_still_asks_for_that_run():
    """The first release gave these words that id, with 6 epochs and the teacher's encoder."""
    words = [word for word in toy("decoder=nat_ctc", "teacher=at") if "max_steps" not in word]
    with open("train.tsv", "a") as train:
        train.write(Path("test.tsv").read_text().splitlines(keepends=True)[0])
    today = plan(*words)
    config = today.config.tree()
    config["trainer"]["max_epochs"], config["teacher"]["init_encoder"] = 6, True
    stored = [str(each) for each in today.overrides if each not in today.sized]
    assert today.id != plan(*with_released_defaults(stored, config)).id == "r15a96cbc5cfd6778"
