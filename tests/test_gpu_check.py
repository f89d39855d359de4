"""`make gpu-check`, with the CPU as its device."""

import json
import os
import subprocess
import sys
from pathlib import Path

import gpu_check
import pytest
from builders import REPOSITORY, write_lines

pytestmark = pytest.mark.slow

EXTRAS = "datasets hypothesis openpyxl playwright psycopg pyarrow submitit xdist".split()


def test_it_passes_without_the_extras():
    hide = [f"import sys; sys.modules.update(dict.fromkeys({EXTRAS}))"]
    site = Path(write_lines("site/sitecustomize.py", hide)).resolve().parent
    paths = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    file = Path("results.json").resolve()
    words = ["gpu-check", "DEVICE=cpu", f"RESULTS={file}", f"PYTHON={sys.executable}", "BIN=none"]
    done = subprocess.run(["make", "-C", REPOSITORY, *words], env=environment, check=False)
    parts = json.loads(file.read_text())["parts"]
    assert done.returncode == 0, [x["output"] for x in parts if x["status"] != "passed"]
    assert [x["status"] for x in parts] == ["passed"] * 2 + ["skipped"] + ["passed"] * 4
    assert all("| transformers" in part["output"] for part in parts[-2:])


def test_it_goes_on_past_a_failure_and_a_hang(monkeypatch, tmp_path):
    tests = ["import time", "def test_fails(): assert 0", "def test_hangs(): time.sleep(600)"]
    write_lines("tests/device/test_a.py", tests)
    write_lines("tests/device/test_b.py", ["def test_passes(): pass"])
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr(gpu_check, "ROOT", tmp_path)
    monkeypatch.setattr(gpu_check, "TESTS", {"a": ["test_a.py"], "b": ["test_b.py"]})
    monkeypatch.setattr(gpu_check, "SECONDS", {"tests": 8})
    first, second = gpu_check.Check("cuda", tmp_path).tests(at_once=2)
    assert (first["status"], second["status"]) == ("out of time", "passed")
    assert (first["tests"][0]["name"], first["tests"][0]["status"]) == ("test_fails", "failed")
