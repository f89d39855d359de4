"""The time and memory of `report` on large studies, and `score` against sacrebleu's own test.

The second part needs MultEval's example outputs in `$ABLATORY_DATA/multeval`.
"""

import os
import tempfile
from itertools import cycle
from pathlib import Path

import numpy as np
from stopwatch import timed

from ablatory.analysis.table import Replicate, Row, StudyTable
from ablatory.engine.result import Result
from ablatory.metrics import Measurement
from ablatory.recipes.seq2seq.stored import CORPUS_FORMULAS
from ablatory.reports.folder import ReportFolder

SENTENCES, SEEDS = 3000, 5


def made_up_run(number: int) -> Replicate:
    """With the statistics of the three default metrics, and a curve."""
    draws = np.random.default_rng(number)
    lengths = np.random.default_rng(0).integers(6, 40, SENTENCES)
    words, characters = lengths[:, None] - np.arange(4), 5 * lengths[:, None] - np.arange(6)
    statistics = {
        "bleu": np.c_[lengths, lengths, draws.binomial(words, 0.65 ** np.arange(1, 5)), words],
        "chrf": np.dstack([characters, characters, draws.binomial(characters, 0.6)]),
        "ter": np.c_[draws.binomial(lengths, 0.45), lengths],
    }
    measured = {
        name: Measurement(
            each.reshape(SENTENCES, -1).astype(float), CORPUS_FORMULAS[name], "made up"
        )
        for name, each in statistics.items()
    }
    curve = [{"update": at, "seconds": at / 2, "train/loss": 2.0} for at in range(1, 101)]
    for point in curve[9::10]:
        point |= {"valid/loss": 2.0, "valid/bleu": point["update"] ** 0.7 + draws.random()}
    run = {
        "data": {"test": SENTENCES},
        "dropped": {},
        "cut": {"test": 0},
        "seen_in_training": 0,
        "curve": curve,
        "valid": {"bleu": 30.0},
        "train": {"parameters": 10**6 + 10**4 * (number // SEEDS), "epochs": 6},
        "context": {"hardware": "", "precision": "", "libraries": {"torch": ""}},
        "code": {},
    }
    record = Result(measured, str(number), lengths=lengths).with_saved_run(run)
    return Replicate(f"r{number}", number % SEEDS, result=record)


def time_reports() -> None:
    for runs in (100, 1000):
        with tempfile.TemporaryDirectory() as folder:
            rows = [
                Row(f"row {first // SEEDS}", list(map(made_up_run, range(first, first + SEEDS))))
                for first in range(0, runs, SEEDS)
            ]
            ReportFolder(Path(folder)).write(
                StudyTable("large", None, "bleu", rows), {}, final=False
            )
            for when in ("rendered", "unchanged"):
                seconds, peak = timed(folder, "ablatory", "report", ".")
                print(f"report of {runs:,} runs, {when}: {seconds:.1f} s, {peak} MB")


def time_scoring() -> None:
    data = Path(os.environ["ABLATORY_DATA"], "multeval").resolve()
    [reference], files = map(str, data.glob("refs.*")), sorted(map(str, data.glob("hyps.*")))
    systems = [f"{Path(file).name}={file}" for file in files]
    for metrics in (["bleu", "chrf"], ["bleu"]):
        with tempfile.TemporaryDirectory() as folder:
            words = ["score", "--ref", reference, "--system", *systems, "--metric", *metrics]
            ours, _ = timed(folder, "ablatory", *words)
            theirs, _ = timed(
                folder,
                "sacrebleu",
                reference,
                "-i",
                *files,
                "-m",
                *metrics,
                "--paired-bs",
                "-f",
                "text",
            )
        print(f"{metrics}: score {ours:.1f} s, sacrebleu {theirs:.1f} s, {theirs / ours:.1f}×")


def weigh_scoring(sentences: int = 100_000) -> None:
    """Score two systems on MultEval's lines, repeated with a number in each."""
    data = Path(os.environ["ABLATORY_DATA"], "multeval")
    files = [*data.glob("refs.*"), *sorted(data.glob("hyps.*"))[:2]]
    with tempfile.TemporaryDirectory() as folder:
        for name, file in zip(("ref", "a", "b"), files, strict=True):
            lines = zip(range(sentences), cycle(file.read_text().splitlines()))
            Path(folder, name).write_text("".join(f"{line} {at}\n" for at, line in lines))
        seconds, peak = timed(folder, "ablatory", "score", "--ref=ref", "--system", "a=a", "b=b")
    print(f"score of two systems on {sentences:,} sentences: {seconds:.0f} s, {peak} MB")


if __name__ == "__main__":
    time_reports()
    time_scoring()
    weigh_scoring()
