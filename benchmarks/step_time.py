"""The time of an update as sentences grow, for each architecture and position encoding.

Every batch has the same number of tokens, so a cost that is linear in the length shows as flat.
"""

import time
from statistics import median

from stepper import Stepper, random_batch
from tables import print_table

from ablatory.commands.study import row_configs
from ablatory.config.settings import validate
from ablatory.machine.cpu import processor
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.training.hardware import tune_worker

TOKENS, VOCABULARY, ROUNDS = 1024, 4000, 7
LENGTHS = (16, 64, 256)
POSITIONS = "sinusoidal,learned,complex,relative,t5,rope,alibi"


def seconds(step: Stepper, length: int) -> float:
    batch, started = random_batch(TOKENS, length, VOCABULARY), time.perf_counter()
    step(batch)
    return time.perf_counter() - started


def table(*study: str) -> None:
    configs = {label: validate(RunConfig, x) for label, x in row_configs(*study).items()}
    steppers = {label: Stepper(config, VOCABULARY) for label, config in configs.items()}
    cases = [(label, length) for label in steppers for length in LENGTHS]
    rounds = [{x: seconds(steppers[x[0]], x[1]) for x in cases} for _ in range(1 + ROUNDS)][1:]
    times = {case: f"{1000 * median(each[case] for each in rounds):.0f}" for case in cases}
    print()
    print_table(
        ["ms an update", *(f"length {length}" for length in LENGTHS)],
        [[label, *(times[label, length] for length in LENGTHS)] for label in steppers],
    )


if __name__ == "__main__":
    tune_worker(threads=1)
    print(f"{processor()}, one thread, {TOKENS} target tokens")
    table("architectures")
    table(f"positions={POSITIONS}")
