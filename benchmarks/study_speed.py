"""A whole study, from raw text to its table, against one process of the peer for each run.

Usage: python benchmarks/study_speed.py [OVERRIDE …]. Both sides get two cores. The peer takes our
tokenised batches for nothing, validates nothing and writes no report. Needs the `benchmark` extra,
Multi30k and a quiet machine.
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

from workload import PEER, call, print_table

STUDY = "data=multi30k data.tokenized=true attention.heads=4,1,2,8 seed=1,2,3 trainer=cpu".split()


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-2:])
    typed = {word.split("=")[0]: word for word in [*STUDY, *sys.argv[1:]]}
    with tempfile.TemporaryDirectory() as home:
        started = time.perf_counter()
        rows = call(home, "-m", "ablatory", "study", *typed.values(), "--json")["rows"]
        ours = time.perf_counter() - started

        folders = [f"{home}/runs/{run}" for row in rows for run in row["runs"]]
        with ThreadPoolExecutor(2) as pool:
            peers = list(pool.map(lambda run: call(home, PEER, run, "shipped", "score"), folders))
        theirs = time.perf_counter() - started - ours
    bleu = mean(row["metrics"]["bleu"]["mean"] for row in rows), mean(x["bleu"] for x in peers)
    print_table(
        [f"{len(folders)} runs", "seconds", "mean test BLEU", "ablatory's speed-up"],
        [
            ["ablatory", f"{ours:.0f}", f"{bleu[0]:.1f}", "1.00×"],
            [
                "transformers as it ships",
                f"{theirs:.0f}",
                f"{bleu[1]:.1f}",
                f"{theirs / ours:.2f}×",
            ],
        ],
    )


if __name__ == "__main__":
    main()
