"""What a target token costs each decoder in training, on the reference workload's own batches.

The decoders take turns at every batch, on one pinned core. Needs Multi30k and a quiet machine.
"""

import resource
import tempfile
import time
from pathlib import Path

from stepper import Stepper
from tables import print_table
from workload import VOCABULARY, WORKLOAD, call, config_of, pin_to_one_core

from ablatory.machine.cpu import processor
from ablatory.text.encoded import EncodedSplit
from ablatory.training.data_module import TrainDataModule
from ablatory.training.hardware import tune_worker

BATCHES = 8
DECODERS = [
    "decoder=at",
    *(f"decoder={kind}" for kind in ("nat_fertility", "nat_length", "nat_end", "nat_ctc", "cmlm")),
    *("decoder=diffusion", "decoder=nat_dag decoder.glancing=false"),
    *(f"decoder={kind} decoder.glancing=true" for kind in ("nat_fertility", "nat_ctc", "nat_dag")),
]


def main() -> None:
    pin_to_one_core()
    tune_worker(threads=1)
    with tempfile.TemporaryDirectory() as home:
        words = "decoder=nat_fertility", "trainer.max_steps=1", "trainer=cpu", "logger=none"
        run = Path(call(home, "-m", "ablatory", "train", *WORKLOAD, *words, "--json")["dir"])
        feed = TrainDataModule(EncodedSplit(run / "prepare", "train", run / "align"), config_of())
        batches = [next(feed.pieces_of(update)).batch for update in range(BATCHES)]

    steppers = {each: Stepper(config_of(*each.split()), VOCABULARY) for each in DECODERS}
    seconds = dict.fromkeys(DECODERS, 0.0)
    for batch in batches:
        for name, step in steppers.items():
            step(batch)  # a new shape has a cost of its own, which a long run pays once
            started = time.perf_counter()
            step(batch)
            seconds[name] += time.perf_counter() - started
    tokens = sum(len(batch.real) for batch in batches)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{processor()}, {BATCHES} batches; {peak:,.0f} MB at the peak, for all together\n")
    print_table(
        ["decoder", "target tokens/s", "time, of AT's"],
        [
            [f"`{name}`", f"{tokens / taken:,.0f}", f"{taken / seconds[DECODERS[0]]:.2f}×"]
            for name, taken in seconds.items()
        ],
    )


if __name__ == "__main__":
    main()
