"""What the coordinator costs: between a sweep's trials, in planning a study, and in listing runs.

Every figure comes from the real command, in a store of its own.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from stopwatch import timed

from ablatory.files import Json, read_json, write_json
from ablatory.machine.cpu import processor

WORKERS, TRIALS = 2, 12
SHORT_RUN = ["data.pairs=2000", "trainer.max_steps=150", "trainer.validate_every=150"]


class Measured(NamedTuple):
    output: Json
    seconds: float
    megabytes: int


def ablatory(*words: str) -> Measured:
    with open("output.json", "wb") as output:
        cost = timed(".", "ablatory", *words, "--json", output=output)
    return Measured(read_json("output.json"), *cost)


def between_trials() -> None:
    """From the first trial's start to the last one's, which is while work remains."""
    space = ["optim.lr=tag(log, interval(1e-3, 1e-2))", f"sweep.trials={TRIALS}"]
    workers = [f"launcher.workers={WORKERS}", "launcher.threads=1", "trainer=cpu"]
    ablatory("sweep", *SHORT_RUN, *space, *workers, "logger.mode=offline")
    spans, trainings, own = [], [], 0.0
    for file in Path("runs/steps").glob("*/step.json"):
        record, end = read_json(file), file.stat().st_mtime
        if not record["id"].startswith("prepare"):
            spans.append((end - record["seconds"], end))
        if record["id"].startswith("train"):
            trainings.append(end - record["seconds"])
            own += record["seconds"] / TRIALS
    first, last = min(trainings), max(trainings)
    available = WORKERS * (last - first)
    busy = sum(max(0, min(end, last) - start) for start, end in spans)
    print(
        f"A sweep of {TRIALS} trials that train for {own:.1f} s each, on {WORKERS} workers: "
        f"{(available - busy) / (TRIALS - WORKERS):.2f} s a trial outside its steps, "
        f"and workers {busy / available:.1%} busy"
    )


def empty_trials() -> None:
    """With next to nothing to train or score, a trial's whole time is overhead."""
    Path("few.tsv").write_text("a b c\tc b a\nb c\tc b\n")
    words = ["data=files", *(f"data.{split}=few.tsv" for split in ("train", "valid", "test"))]
    words += ["trainer.max_steps=1", "optim.lr=interval(1e-3, 1e-2)", f"sweep.trials={TRIALS}"]
    words += ["data.keep_overlap=true"]
    started = time.time()
    ablatory("sweep", *words, "launcher.workers=1", "launcher.threads=1", "logger.mode=offline")
    scored = (file.stat().st_mtime for file in Path("runs/steps").glob("score-*/step.json"))
    ends = [end for end in scored if end > started]
    print(f"A trial of one update: {(max(ends) - min(ends)) / (len(ends) - 1):.2f} s in all")


def function_trials(trials: int = 100) -> None:
    """Time a whole sweep, from the command to its report, of a function that does nothing."""
    Path("idle.py").write_text("def main(config):\n    return {'valid': {'loss': config.x}}\n")
    words = ["x=interval(0, 1.0)", f"sweep.trials={trials}", "sweep.objective=loss"]
    for logger in ("logger=none", "logger.mode=offline"):
        own = [f"seed={len(logger)}", logger, "launcher.workers=1"]
        found = ablatory("sweep", "--function=idle.main", *words, *own)
        print(f"A trial of an idle function, with {logger}: {found.seconds / trials:.2f} s")


def script_runs(runs: int = 300) -> None:
    """Time a study of a script that does nothing, beside `xargs` on as many cores."""
    Path("idle_script.py").write_text("""print('{"test": {"loss": 1}}')\n""")
    command, cores = [sys.executable, "idle_script.py"], len(os.sched_getaffinity(0))
    started, lines = time.perf_counter(), "\n".join(map(str, range(runs))).encode()
    subprocess.run(
        ["xargs", "-n1", f"-P{cores}", *command], input=lines, capture_output=True, check=True
    )
    print(f"{runs} idle scripts by xargs: {time.perf_counter() - started:.1f} s")
    for logger in ("logger=none", "logger.mode=offline"):
        words = [f"x=range({runs // 30})", "seed=range(30)", f"y={len(logger)}", logger]
        found = ablatory("study", f"--script={shlex.join(command)}", *words)
        print(f"The same as a study, with {logger}: {found.seconds:.1f} s")


def planning(runs: int) -> None:
    seeds = f"seed=range(0, {runs // 50})"
    found = ablatory("study", "model.ffn=range(1, 26)", "positions=rope,none", seeds, "--dry-run")
    assert found.output["steps"]["ran"].count("train") == runs
    print(f"Planning {runs:,} runs: {found.seconds:.1f} s, {found.megabytes} MB")


def listing(runs: int) -> None:
    """The store is filled with copies of one real run, under other ids."""
    model = next(Path("runs").glob("r*/run.json"))
    manifest = read_json(model)
    own = {kind: step for kind, step in manifest["steps"].items() if kind != "prepare"}
    for number in range(len(list(Path("runs").glob("r*/run.json"))), runs):
        steps = {kind: f"{kind}-{number:016x}" for kind in own}
        for kind, step in steps.items():
            shutil.copytree(
                Path("runs/steps", own[kind]), Path("runs/steps", step), copy_function=os.link
            )
        copied = manifest | {"steps": manifest["steps"] | steps}
        write_json(Path("runs", f"r{number:016x}", "run.json"), copied)
    for flags in ([], ["--json"]):
        started = time.perf_counter()
        command = [sys.executable, "-m", "ablatory", "runs", *flags]
        shown = subprocess.run(command, capture_output=True, check=True).stdout
        seconds = time.perf_counter() - started
        assert (len(json.loads(shown)["runs"]) if flags else shown.count(b" done ")) == runs
        print(f"`{' '.join(['runs', *flags])}` on {runs:,} runs: {seconds:.1f} s")


if __name__ == "__main__":
    print(processor())
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["ABLATORY_HOME"] = "runs"
        between_trials()
        empty_trials()
        for size in (1000, 4000):
            planning(size)
        for size in (2500, 10_000):
            listing(size)
        os.environ["ABLATORY_HOME"] = "functions"
        function_trials()
        script_runs()
