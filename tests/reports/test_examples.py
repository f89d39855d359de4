"""The sentences on which two rows differ most."""

import json
from pathlib import Path

from builders import REFERENCES, write_lines

import ablatory
from ablatory.recipes.seq2seq.examples import differences


def test_examples_are_the_lines_that_differ_most_in_each_direction():
    first, second = list(REFERENCES), list(REFERENCES)
    first[7], second[20] = "wholly wrong words here", "so are all of these"
    second[30] = "x " + second[30].partition(" ")[2]
    files = {"a": write_lines("a", first), "b": write_lines("b", second)}
    folder = Path(ablatory.score(write_lines("ref", REFERENCES), files, examples=2)["report"])
    [pair] = json.loads((folder / "examples.json").read_text())["examples"]
    assert [(x["line"], x["shift"] > 0) for x in pair["sentences"]] == [(8, True), (21, False)]
    ablatory.report(folder)
    assert "<b>wholly wrong words here</b>" in (folder / "report.md").read_text()
    ablatory.report(folder, "report.examples=0")
    assert not any(b"wholly" in x.read_bytes() for x in folder.rglob("*") if x.is_file())


def test_differences_are_marked_by_word_and_in_chinese_by_character():
    assert differences("a big dog 在跑", "a dog 在走") == (
        [("a ", False), ("big", True), (" dog 在", False), ("跑", True)],
        [("a dog 在", False), ("走", True)],
    )
