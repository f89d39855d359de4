"""The reference is current, and the tutorial works as it is written."""

import re
import shlex
from pathlib import Path

import pytest
import reference
from builders import REPOSITORY, write_lines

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
