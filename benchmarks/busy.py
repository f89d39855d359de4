"""Training with all cores and with one, on a quiet machine and beside a busy loop on each core."""

import argparse
import os
import subprocess
import sys
import tempfile
from unittest.mock import patch

from tables import print_table
from workload import call

from ablatory.machine.cpu import cores

CASES = {
    "one thread": ({}, ["launcher.threads=1"]),
    "all cores": ({}, []),
    "all cores, spinning as OpenMP does by itself": ({"GOMP_SPINCOUNT": "300000"}, []),
    "all cores, never spinning": ({"OMP_WAIT_POLICY": "passive"}, []),
}


def seconds(environment: dict[str, str], overrides: list[str], steps: int, loops: int) -> float:
    words = "trainer=cpu", f"trainer.max_steps={steps}", "logger=none", "metrics=[bleu]", "--json"
    # Linux shares the cores between sessions first, and another user's work has its own.
    spin = [sys.executable, "-c", "while True: pass"]
    busy = [subprocess.Popen(spin, start_new_session=True) for _ in range(loops)]
    try:
        with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, environment):
            run = call(home, "-m", "ablatory", "train", *words, *overrides)
        return float(run["train"]["seconds"])
    finally:
        for loop in busy:
            loop.kill()
            loop.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60)
    steps = parser.parse_args().steps
    rows = [
        [name, *(f"{seconds(*case, steps, loops):.1f}" for loops in (0, cores()))]
        for name, case in CASES.items()
    ]
    print_table([f"seconds for {steps} updates", "quiet", "busy"], rows)
