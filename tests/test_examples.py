"""The examples, run as their README says."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from builders import REPOSITORY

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
