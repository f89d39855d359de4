"""`ablatory train` against transformers on the reference workload, in turns on one pinned core.

Needs the `benchmark` extra, Multi30k, Linux, and a machine that is doing nothing else.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from ablatory.pipeline.provenance import processor

WORKLOAD = """data=multi30k data.tokenized=true tokenizer.vocab_size=8000 model.width=128
    model.ffn=256 model.encoder_layers=4 model.decoder_layers=4 model.dropout=0.1 attention.heads=4
    optim.batch_tokens=2048 launcher.workers=1 launcher.threads=1 trainer=cpu""".split()
PEER = str(Path(__file__).with_name("peer.py"))


def call(home: str, *words: str) -> Any:
    environment = {**os.environ, "ABLATORY_HOME": home, "WANDB_MODE": "offline"}
    command = [sys.executable, *words]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def one_round(steps: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as home:
        run = call(
            home, "-m", "ablatory", "train", *WORKLOAD, f"trainer.max_steps={steps}", "--json"
        )
        step = json.loads(Path(run["dir"], "train", "step.json").read_text())
        return {
            f"ablatory, {run['context']['precision']}": run["train"] | {"peak_mb": step["peak_mb"]},
            "transformers as it ships": call(home, PEER, run["dir"], "shipped"),
            "transformers tuned by hand": call(home, PEER, run["dir"], "tuned"),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    rounds = [one_round(arguments.steps) for _ in range(arguments.rounds)]

    rates = {
        name: median(each[name]["target_tokens"] / each[name]["seconds"] for each in rounds)
        for name in rounds[0]
    }
    ours = next(iter(rates.values()))
    print(f"{processor()}; {arguments.steps} updates; median of {arguments.rounds}\n")
    print("| system | parameters | target tokens/s | ablatory's speed-up | peak MB |")
    print("|:--|--:|--:|--:|--:|")
    for name, rate in rates.items():
        peak = max(each[name]["peak_mb"] for each in rounds)
        size = rounds[0][name]["parameters"]
        print(f"| {name} | {size:,} | {rate:,.0f} | {ours / rate:.2f}× | {peak:,.0f} |")


if __name__ == "__main__":
    main()
