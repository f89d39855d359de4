"""Commands as real processes, and ways to watch them."""

import json
import time
from contextlib import closing, suppress
from pathlib import Path

from warm import Command

OFTEN_SEEN = [
    "trainer.validate_every=20",
    "decoder.validate_with.max_ratio=0",
    "decoder.validate_with.max_extra=2",
]
"""Progress and a checkpoint at every twentieth update, so a test need not wait for the clock."""


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return found


def updates():
    with suppress(FileNotFoundError):
        files = Path("runs/work").glob("train-*/progress.json")
        return [json.loads(file.read_text())["update"] for file in files]
    return []


def running(*words, terminal=None):
    return closing(Command(words, terminal))


def result_of(*words):
    """What a command prints with --json."""
    with running(*words, "--json") as process:
        output, errors = process.communicate(timeout=180)
    assert process.returncode == 0, errors
    return json.loads(output)
