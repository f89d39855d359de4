"""A whole study, from raw text to its table, against one process of the peer for each run.

Both sides get two cores. The peer takes our tokenised batches and first weights for nothing, so
that equal updates give equal BLEU. It validates nothing and writes no report. Needs the `benchmark`
extra, Multi30k and a quiet machine.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean
from typing import Any

from handover import hand_over
from tables import print_table
from workload import PEER, PEERS, call

from ablatory.machine.cpu import best_precision, processor

RUN = "data=multi30k data.tokenized=true trainer=cpu trainer.keep=last".split()
EQUAL_BLEU = 1.0


def time_peer(home: str, files: list[str], mode: str) -> tuple[float, float]:
    """Seconds, and the mean BLEU."""
    started = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        bleu = mean(pool.map(lambda file: call(home, PEER, file, mode, "score")["bleu"], files))
    return announce(PEERS[mode], time.perf_counter() - started, bleu)


def time_study(home: str, words: list[str]) -> tuple[list[Any], float, float]:
    """Return the rows, the seconds, and the mean BLEU."""
    started = time.perf_counter()
    rows = call(home, "-m", "ablatory", "study", *RUN, *words, "--json")["rows"]
    return rows, time.perf_counter() - started, mean(x["metrics"]["bleu"]["mean"] for x in rows)


def announce(system: str, seconds: float, bleu: float) -> tuple[float, float]:
    print(f"{system}: {seconds:.0f} s, {bleu:.2f} BLEU", file=sys.stderr, flush=True)
    return seconds, bleu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--heads", nargs="+", default=["4", "1", "2", "8"], help="a row for each")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=["shipped", "tuned"])
    parser.add_argument("--preset", action="store_true", help="also time preset=fast, as it comes")
    asked = parser.parse_args()
    study = [
        f"attention.heads={','.join(asked.heads)}",
        f"seed=range(1,{asked.seeds + 1})",
        f"trainer.max_epochs={asked.epochs}",
    ]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-2:])
    precision = best_precision()
    with tempfile.TemporaryDirectory() as home:
        rows, ours, bleu = time_study(home, study)
        systems = {f"ablatory, {precision}": announce("ablatory", ours, bleu)}
        files = [hand_over(Path(home, "runs", run), home) for row in rows for run in row["runs"]]
        systems |= {PEERS[mode]: time_peer(home, files, mode) for mode in asked.peers}
    if asked.preset:
        with tempfile.TemporaryDirectory() as home:
            _, *fast = time_study(home, [*study[:2], "preset=fast"])
        systems["ablatory with preset=fast, a gain of the recipe"] = announce("the preset", *fast)
    print(f"trainer.max_epochs={asked.epochs}, on {processor()}\n")
    print_table(
        [f"{len(files)} runs", "seconds", "mean test BLEU", "speed, of the last peer's"],
        [
            [
                name,
                f"{seconds:.0f}",
                f"{score:.1f}",
                f"{systems[PEERS[asked.peers[-1]]][0] / seconds:.2f}×",
            ]
            for name, (seconds, score) in systems.items()
        ],
    )
    if any(abs(score - bleu) > EQUAL_BLEU for _, score in systems.values()):
        raise SystemExit(f"BLEU differs by more than {EQUAL_BLEU}, so the times do not compare")


if __name__ == "__main__":
    main()
