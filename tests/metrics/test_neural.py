import shutil
import sys
from pathlib import Path

import pytest
from builders import plan, toy, write_lines

import ablatory
from ablatory.engine.trust import hazards
from ablatory.errors import RunError
from ablatory.metrics import BertScore, Command, Conventions

PLAIN = Conventions("13a", ideographic=False)
OUTPUTS = ["The cat sat on the mat.", "Dogs bark", "", "It is cold today."]
WANTED = [
    ["A cat was sitting on a mat.", "A dog is barking loudly.", "Hello.", "It is cold today."],
    ["The cat is on the mat.", None, None, "Freezing weather."],
]


@pytest.mark.slow
def test_bertscore_is_that_of_the_reference_package():
    """The figures are bert-score 0.3.13's on this model."""
    try:
        metric = BertScore(PLAIN, "distilbert/distilbert-base-uncased", None)
    except ablatory.InputError as error:
        pytest.skip(str(error))
    scores = metric(OUTPUTS, WANTED).statistics[:, 0]
    assert scores.tolist() == pytest.approx([93.805, 78.988, 0, 100], abs=0.002)


LIKE_COMET = """
import sys
arguments = dict(zip(sys.argv[1::2], sys.argv[2::2]))
sides = [open(arguments[flag], encoding="utf-8").read().splitlines() for flag in ("-s", "-t", "-r")]
for number, (source, output, reference) in enumerate(zip(*sides, strict=True)):
    print(f"{arguments['-t']}\\tSegment {number}\\tscore: {len(reference) / 100:.4f}")
print(f"{arguments['-t']}\\tscore: 0.5000")
"""
COMMAND = f"{sys.executable} like_comet.py -s {{sources}} -t {{hypotheses}} -r {{references}}"


@pytest.mark.usefixtures("inline")
def test_a_command_that_prints_as_comet_does():
    Path("like_comet.py").write_text(LIKE_COMET)
    words = toy("metrics=[bleu,comet]", f"metrics.comet.command='{COMMAND}'")
    run = ablatory.train(*words)
    lengths = [len(line.split("\t")[1]) for line in Path("test.tsv").read_text().splitlines()]
    assert run["test"]["comet"] == pytest.approx(sum(lengths) / len(lengths))
    Path("like_comet.py").write_text(LIKE_COMET + "# edited")
    assert plan(*words).id != run["id"]

    assert hazards(run["config"]) == [COMMAND]
    shutil.copytree("runs", "sent")
    with pytest.raises(ablatory.InputError, match="runs trust"):
        ablatory.generate(f"sent/{run['id']}", lines=["a"])
    with pytest.raises(ablatory.InputError, match="no program no-such"):
        plan(*words, "metrics.comet.command='no-such {hypotheses}'")


@pytest.mark.parametrize("command", ["./score.sh", "sh --rcfile=score.sh"])
def test_a_commands_program_and_options_count_in_the_id(command):
    words = toy("metrics=[bleu,comet]", f"metrics.comet.command='{command} {{hypotheses}}'")
    write_lines("score.sh", ["#!/bin/sh"])
    Path("score.sh").chmod(0o755)
    before = plan(*words).id
    write_lines("score.sh", ["#!/bin/sh", "echo 1"])
    assert plan(*words).id != before


def test_the_weights_of_bertscore_count_in_the_id():
    words = toy("metrics=[bleu,bertscore]", "metrics.bertscore.model=./bert")
    write_lines("bert/config.json", ["{}"])
    write_lines("bert/model.safetensors", ["first"])
    before = plan(*words, "metrics.bertscore.layer=1").id
    write_lines("bert/model.safetensors", ["and second"])
    assert plan(*words, "metrics.bertscore.layer=1").id != before


def test_the_metric_of_a_search_is_checked_before_training():
    with pytest.raises(ablatory.InputError, match="needs 'tsp'"):
        plan(*toy("search=mbr", "search.metric=tour_length"))


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("print(1)", "1 scores for 4 lines"),
        ("raise SystemExit('no model')", "exited with 1: no model"),
    ],
)
def test_a_command_that_goes_wrong_says_how(program, message):
    command = f"{sys.executable} {write_lines('bad.py', [program])} {{hypotheses}}"
    with pytest.raises(RunError, match=message):
        Command(PLAIN, command, r"^(\S+)$", 1.0, False)(OUTPUTS, WANTED)
