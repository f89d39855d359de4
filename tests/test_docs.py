"""The reference is current, and the tutorial and the README work as they are written."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest
import reference
from builders import REPOSITORY, write_lines, write_pairs
from hub_models import from_the_hub

from ablatory.cli.main import main


def blocks_of(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (REPOSITORY / page).read_text(), re.M | re.S)


def test_the_reference_is_what_the_code_gives():
    stale = [path.name for path, text in reference.pages().items() if path.read_text() != text]
    assert not stale, "run `make reference`"


@pytest.mark.slow
@pytest.mark.usefixtures("inline")
def test_the_tutorial(capsys):
    """Its runs are cut short by a file that takes the place of the demo's corpus."""
    demo = ["# @package _global_", "defaults: [files, _self_]", "data: {name: demo, pairs: 200}"]
    short = ["tokenizer: {vocab_size: 200}", "trainer: {max_steps: 3}", "logger: {mode: disabled}"]
    write_lines("conf/data/demo.yaml", demo + short)
    for language, text in blocks_of("docs/tutorial.md"):
        if language == "yaml":
            write_lines("experiments/order.yaml", text.splitlines())
        for line in text.splitlines() if language == "sh" else ():
            assert main(shlex.split(line)[1:]) == 0, line
    assert len(list(Path("runs/steps").glob("train-*"))) == 9
    table = Path("reports/order/table.tex").read_text()
    assert all(x in table for x in (r"\label{tab:order}", "Row & BLEU & chrF & Params", "RoPE"))


@pytest.mark.slow
@pytest.mark.usefixtures("inline")
@pytest.mark.parametrize(("way", "runs"), [("preset", 9), ("pretrained", 6), ("--script", 6)])
def test_the_readmes_ways_in(way, runs, monkeypatch):
    """Two sentences and one update take the place of Multi30k."""
    if way == "pretrained":
        from_the_hub("google-t5/t5-small")
    write_pairs(
        "pairs.tsv", [("The house is small.", "Das Haus ist klein."), ("Thanks.", "Danke.")]
    )
    splits = "train: pairs.tsv, valid: pairs.tsv, test: pairs.tsv, keep_overlap: true"
    corpus = ["# @package _global_", "defaults: [files, _self_]", f"data: {{{splits}}}"]
    write_lines("conf/data/multi30k.yaml", [*corpus, "trainer: {max_steps: 1}"])
    write_lines("train.py", ["""print('{"test": {"accuracy": 0.5}}')"""])
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    lines = [x for _, text in blocks_of("README.md") for x in text.splitlines() if way in x]
    assert [main([*shlex.split(x)[1:], "logger=none"]) for x in lines] == [0]
    assert len(list(Path("reports").glob("*/runs/*.json"))) == runs
