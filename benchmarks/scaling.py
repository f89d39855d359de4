"""An update's time and memory at ten times the usual batch, vocabulary or sentence length.

Each case runs in a process of its own, on one pinned core. Memory is the peak beyond the imports.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from stepper import Stepper, random_batch
from tables import print_table
from workload import VOCABULARY, config_of, pin_to_one_core

from ablatory.engine.provenance import peak_megabytes
from ablatory.machine.cpu import processor
from ablatory.training.hardware import tune_worker

BASE = """model=base model.width=512 model.ffn=2048 model.encoder_layers=6 model.decoder_layers=6
    attention.heads=8""".split()
"""Its sizes are spelt out, or the workload's would win."""


class Case(NamedTuple):
    tokens: int = 2048
    length: int = 16
    vocabulary: int = VOCABULARY
    overrides: tuple[str, ...] = ()


CASES = {
    "the reference workload": Case(),
    "10× the batch": Case(tokens=20480),
    "10× the vocabulary": Case(vocabulary=10 * VOCABULARY),
    "10× the length, as many sentences": Case(tokens=20480, length=160),
    "`model=base`, 32,000 words, 4,096 tokens": Case(4096, 32, 32000, tuple(BASE)),
}


def measure(case: Case) -> tuple[float, float, int]:
    """Operations, seconds and megabytes."""
    tune_worker(threads=1)
    config, before = config_of(*case.overrides), peak_megabytes()
    step, times = Stepper(config, case.vocabulary), []
    for _ in range(3):
        started = time.perf_counter()
        step(random_batch(case.tokens, case.length, case.vocabulary))
        times.append(time.perf_counter() - started)
    size = config.own_model.model
    weights = sum(each.numel() for each in step.learner.parameters())
    attention = 2 * case.length * size.width * (size.encoder_layers + 2 * size.decoder_layers)
    return 6 * case.tokens * (weights + attention), min(times), peak_megabytes() - before


if __name__ == "__main__":
    pin_to_one_core()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        found = list(pool.map(measure, CASES.values()))
    operations, seconds, megabytes = found[0]
    print(f"{processor()}\n")
    print_table(
        ["case", "arithmetic", "time", "memory", "MB"],
        [
            [
                name,
                f"{o / operations:.1f}×",
                f"{s / seconds:.1f}×",
                f"{m / megabytes:.1f}×",
                f"{m:,}",
            ]
            for name, (o, s, m) in zip(CASES, found, strict=True)
        ],
    )
