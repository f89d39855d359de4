"""A whole study, from raw text to its table, against one process of the peer for each run.

Usage: python benchmarks/study_speed.py [OVERRIDE …]. Both sides get two cores. The peer takes our
tokenised batches and first weights for nothing, so that equal updates give equal BLEU. It validates
nothing and writes no report. Needs the `benchmark` extra, Multi30k and a quiet machine.
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

import torch
from twins import as_pegasus
from workload import PEER, call, print_table

from ablatory.corpora.tokenizer import Tokenizer
from ablatory.models import build_model
from ablatory.pipeline.catalog import find_run
from ablatory.pipeline.store import Store
from ablatory.training.learner import seed_everything

STUDY = "data=multi30k data.tokenized=true attention.heads=4,1,2,8 seed=1,2,3 trainer=cpu".split()


def save_first_weights(run: Path, file: Path) -> None:
    """Pegasus's own start learns far more slowly under our recipe."""
    config = find_run(run, Store()).config
    seed_everything(config.seed)
    model = build_model(config, len(Tokenizer.load(run / "prepare")))
    torch.save(as_pegasus(model, config).state_dict(), file)


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-2:])
    typed = {word.split("=")[0]: word for word in [*STUDY, *sys.argv[1:]]}
    with tempfile.TemporaryDirectory() as home:
        started = time.perf_counter()
        rows = call(home, "-m", "ablatory", "study", *typed.values(), "--json")["rows"]
        ours = time.perf_counter() - started

        runs = [run for row in rows for run in row["runs"]]
        for run in runs:
            save_first_weights(Path(home, "runs", run), Path(home, f"{run}.pt"))

        def train_peer(run: str) -> float:
            return float(call(home, PEER, f"runs/{run}", "shipped", f"{run}.pt")["bleu"])

        started = time.perf_counter()
        with ThreadPoolExecutor(2) as pool:
            their_bleu = mean(pool.map(train_peer, runs))
        theirs = time.perf_counter() - started
    systems = {
        "ablatory": (ours, mean(row["metrics"]["bleu"]["mean"] for row in rows)),
        "transformers as it ships": (theirs, their_bleu),
    }
    print_table(
        [f"{len(runs)} runs", "seconds", "mean test BLEU", "ablatory's speed-up"],
        [
            [name, f"{seconds:.0f}", f"{bleu:.1f}", f"{seconds / ours:.2f}×"]
            for name, (seconds, bleu) in systems.items()
        ],
    )


if __name__ == "__main__":
    main()
