"""`ablatory train` against transformers on the reference workload, in turns on one pinned core.

The peer gets its batches ready-made, and ours makes them as it goes.
Needs the `benchmark` extra, Multi30k, Linux, and a machine that is doing nothing else.
"""

import argparse
import json
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import torch
from handover import hand_over
from tables import print_table
from workload import PEER, PEERS, WORKLOAD, call, pin_to_one_core

from ablatory.training.hardware import choose_device, choose_precision, tune_worker

CORPORA = {
    "multi30k": [],
    "demo": ["data=demo", "data.tokenized=false", "tokenizer.vocab_size=1000"],
}


def ours(home: str, *overrides: str) -> tuple[Any, Any]:
    one_worker = "launcher.workers=1", "launcher.threads=1", "logger=none"
    run = call(home, "-m", "ablatory", "train", *WORKLOAD, *one_worker, *overrides, "--json")
    step = json.loads(Path(run["dir"], "train", "step.json").read_text())
    return run, run["train"] | {"peak_mb": step["peak_mb"]}


def one_round(steps: int, trainer: str, data: str) -> dict[str, Any]:
    words = f"trainer={trainer}", f"trainer.max_steps={steps}", "metrics=[bleu]", *CORPORA[data]
    with tempfile.TemporaryDirectory() as home:
        run, figures = ours(home, *words)
        found = {f"ablatory, {run['context']['precision']}": figures}
        if find_spec("transformers"):
            given = hand_over(Path(run["dir"]), home)
            found |= {name: call(home, PEER, given, mode) for mode, name in PEERS.items()}
        else:
            print("transformers is not installed, so there is no peer")
    if trainer == "gpu":
        for name, each in found.items():  # in case the graphs crash, or time runs out
            print(f"{name}: {each['target_tokens'] / each['seconds']:,.0f} tokens/s", flush=True)
        with tempfile.TemporaryDirectory() as home:  # the first store already holds this run
            found["ablatory with graphs"] = ours(home, *words, "trainer.cuda_graphs=true")[1]
    return found


def best_product_rate(trainer: str) -> float:
    """FLOP/s of the fastest of many large square products, in the precision that training takes."""
    device = choose_device(trainer)
    dtype = torch.float32 if choose_precision("auto", device) == "32-true" else torch.bfloat16
    size = 1024 if trainer == "cpu" else 8192
    matrix, times = torch.randn(size, size, dtype=dtype, device=device), []
    for _ in range(50):
        started = time.perf_counter()
        (matrix @ matrix.T)[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--trainer", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--data", choices=CORPORA, default="multi30k")
    arguments = parser.parse_args()
    if arguments.trainer == "cpu":
        pin_to_one_core()
    tune_worker(threads=1)
    rounds, peak_rate = [], best_product_rate(arguments.trainer)
    for _ in range(arguments.rounds):
        rounds.append(one_round(arguments.steps, arguments.trainer, arguments.data))
        peak_rate = max(peak_rate, best_product_rate(arguments.trainer))

    rates = {
        name: median(each[name]["target_tokens"] / each[name]["seconds"] for each in rounds)
        for name in rounds[0]
    }
    print(f"{arguments.steps} updates on {arguments.data}", end=", ")
    print(f"{len(rounds)} rounds; peak {peak_rate / 1e9:,.0f} GFLOPS\n")
    print_table(
        ["system", "target tokens/s", "ablatory's speed-up", "share of that rate", "peak MB"],
        [
            [
                name,
                f"{rate:,.0f}",
                f"{next(iter(rates.values())) / rate:.2f}×",
                # Two operations for each weight and token, once forward and twice backward.
                f"{6 * rounds[0][name]['parameters'] * rate / peak_rate:.1%}",
                f"{max(each[name]['peak_mb'] for each in rounds):,.0f}",
            ]
            for name, rate in rates.items()
        ],
    )


if __name__ == "__main__":
    main()
