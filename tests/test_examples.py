"""The examples, run as their README says."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from builders import REPOSITORY, write_pairs
from hub_models import from_the_hub

import ablatory

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("folder", "words"),
    [
        ("sklearn", ["forest.yaml", "trees=50", "max_depth=null,2"]),
        ("lightning", ["digits.yaml", "trainer.max_epochs=3"]),
    ],
)
def test_an_example_learns(folder, words, monkeypatch):
    shutil.copytree(REPOSITORY / "examples" / folder, ".", dirs_exist_ok=True)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    results = ablatory.study(*words, "seed=1", "logger=none")
    first, *others = (row["metrics"]["accuracy"]["mean"] for row in results["rows"])
    assert first > max(0.8, min(others))


def test_the_fine_tuning_example_runs_on_two_sentences(inline):
    from_the_hub("google-t5/t5-small")
    shutil.copytree(REPOSITORY / "examples/finetuning", ".", dirs_exist_ok=True)
    pairs = [("The house is wonderful.", "Das Haus ist wunderbar."), ("Thank you.", "Danke.")]
    files = [f"data.{x}={write_pairs(f'{x}.tsv', pairs)}" for x in ("train", "valid", "test")]
    brief = "data.keep_overlap=true", "seed=1", "logger=none", "trainer=cpu"
    Path("t5.yaml").write_text(
        Path("t5.yaml").read_text().replace("max_steps: 100", "max_steps: 1")
    )
    rows = ablatory.study("t5.yaml", *files, *brief)["rows"]
    assert all(row["metrics"]["chrf"]["mean"] > 50 for row in rows)
    small = [row for row in rows if "LoRA" in row["label"]]
    assert [row["trainable_parameters"] for row in small] == [36 * 1024 * rank for rank in (4, 16)]
