"""Run what has to work on a GPU, go on past failures, and write one file of results.

It needs no network, and only ablatory's own dependencies and pytest. The benchmarks take in
transformers as the peer if it is installed, and Multi30k if `ABLATORY_DATA` has it.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import ablatory
from ablatory.engine.provenance import libraries
from ablatory.files import Json
from ablatory.recipes.seq2seq.steps.train import Train
from ablatory.text.download import data_home

ROOT = Path(__file__).resolve().parents[1]
TESTS = {
    "contracts in float32": ["test_components.py", "-k", "contract"],
    "contracts in mixed precision": ["test_components.py", "-k", "mixed"],
    "results against the CPU's, and CUDA graphs": ["test_cuda.py"],
    "training, a kill, and running out of memory": ["test_training.py"],
    "a teacher, a sweep, a shared card, and two ranks": ["test_workers.py"],
}
SECONDS = {"tests": 240, "training speed": 130, "decoding speed": 50}
"""On a GPU. With `SECONDS_TO_STOP` after each, they come to under eight minutes."""
SECONDS_TO_STOP = 10
SLOWER_ON_A_CPU = 5
FINE = ("passed", "skipped")


class Check:
    def __init__(self, device: str, scratch: Path) -> None:
        self.device, self.scratch = device, scratch
        # A job in a shell's background ignores SIGINT, and so would the parts that it starts.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self.environment = os.environ | {
            "ABLATORY_TEST_DEVICE": device,
            "HF_HUB_OFFLINE": "1",
            "WANDB_MODE": "offline",
            "PYTHONUNBUFFERED": "1",
        }

    def tests(self, at_once: int) -> list[Json]:
        deadline = self._deadline("tests")
        with ThreadPoolExecutor(at_once) as pool:
            return list(pool.map(lambda name: self._pytest(name, deadline), TESTS))

    def benchmark(self, name: str, *words: str) -> Json:
        script = f"benchmarks/{name.replace(' ', '_')}.py"
        return _told(self._run(name, [script, *words], self._deadline(name)))

    def _deadline(self, part: str) -> float:
        return time.monotonic() + SECONDS[part] * (SLOWER_ON_A_CPU if self.device == "cpu" else 1)

    def _pytest(self, name: str, deadline: float) -> Json:
        (file, *choice), own = TESTS[name], self.scratch / str(list(TESTS).index(name))
        report = own.with_suffix(".xml")
        options = ["-q", "-p", "no:cacheprovider", f"--basetemp={own}", f"--junitxml={report}"]
        part = self._run(
            name, ["-m", "pytest", f"tests/device/{file}", *choice, *options], deadline
        )
        cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
        part["tests"] = [_outcome(case) for case in cases if case.get("name")]
        if part["status"] == "passed" and all(x["status"] == "skipped" for x in part["tests"]):
            part["status"] = "skipped"
        return _told(part)

    def _run(self, name: str, words: list[str], deadline: float) -> Json:
        started = time.monotonic()
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            process = subprocess.Popen(
                [sys.executable, *words],
                cwd=ROOT,
                env=self.environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                status = "failed" if process.wait(deadline - started) else "passed"
            except subprocess.TimeoutExpired:
                status = "out of time"
            finally:
                _stop(process)
            output.seek(0)
            seconds = round(time.monotonic() - started, 1)
            return {"name": name, "status": status, "seconds": seconds, "output": output.read()}


def _stop(process: "subprocess.Popen[Any]") -> None:
    """End it and what it has started. Interrupted, pytest still reports the tests that it ran."""
    process.send_signal(signal.SIGINT)
    with suppress(subprocess.TimeoutExpired):
        process.wait(SECONDS_TO_STOP)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _outcome(case: ElementTree.Element) -> Json:
    ends = [each for each in case if each.tag in ("failure", "error", "skipped")]
    status = "passed" if not ends else "skipped" if ends[0].tag == "skipped" else "failed"
    why = {"why": ends[0].get("message")} if ends else {}
    return {"name": case.get("name"), "status": status, **why}


def _told(part: Json) -> Json:
    print(f"{part['status']:12}{part['name']} ({part['seconds']:.0f} s)", flush=True)
    return part


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--results", type=Path, default=Path("gpu-check.json"))
    asked, started = parser.parse_args(), time.monotonic()
    trainer = "cpu" if asked.device == "cpu" else "gpu"
    machine, parts = ablatory.doctor(f"trainer={trainer}", "logger=none"), []
    if machine["device"] == asked.device:
        has_corpus = (data_home() / "multi30k/tok").is_dir() and trainer == "gpu"
        training = [f"--trainer={trainer}", f"--data={'multi30k' if has_corpus else 'demo'}"]
        decoding = [f"--trainer={trainer}", "--rounds=3"]
        if trainer == "cpu":  # only to see that they run
            training, decoding = [*training, "--steps=2"], [*decoding, "--rounds=1"]
        with tempfile.TemporaryDirectory() as scratch:
            check = Check(asked.device, Path(scratch))
            parts += check.tests(at_once=max(2, machine["cores"] // 2))
            parts.append(check.benchmark("training speed", *training))
            parts.append(check.benchmark("decoding speed", *decoding))
    else:
        print(*machine["problems"], sep="\n")

    passed = bool(parts) and all(part["status"] in FINE for part in parts)
    results = {
        "format": 1,
        "passed": passed,
        "device": asked.device,
        "seconds": round(time.monotonic() - started),
        "machine": machine,
        "libraries": libraries(Train),
        "parts": parts,
    }
    asked.results.write_text(json.dumps(results, indent=1), encoding="utf-8")
    print(f"{'Passed' if passed else 'Failed'} in {results['seconds']} s; see {asked.results}")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
