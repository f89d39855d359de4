"""The benchmarks reach inside the package, so a renaming there must not leave one broken."""

import runpy
import subprocess
import sys

import pytest
from builders import REPOSITORY
from large_corpus import PHASES

pytestmark = pytest.mark.slow

FOLDER = REPOSITORY / "benchmarks"


@pytest.mark.parametrize("name", sorted(file.name for file in FOLDER.glob("*.py")))
def test_its_imports_are_there(name):
    assert runpy.run_path(str(FOLDER / name))["__doc__"]


def test_each_pass_over_a_corpus_is_measured():
    command = [sys.executable, FOLDER / "large_corpus.py", "corpus", "--pairs=300"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert [line.split(" | ")[1] for line in done.stdout.splitlines()[2:]] == list(PHASES)
