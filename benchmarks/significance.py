"""How often a table finds an effect that is not there, and one that is.

Each repetition is a table of two rows, made by the code that makes reports, from simulated scores
for each seed and sentence. The real effect is four standard errors of the difference.
"""

import argparse

import numpy as np

from ablatory.metrics import Measurement
from ablatory.metrics.formulas import Array
from ablatory.pipeline.record import Record
from ablatory.reporting.layout import Layout, Replicate, Row
from ablatory.reporting.results import tabulate

NOISES = {
    "seeds": (1, 0, 0),
    "seed × sentence": (0, 1, 0),
    "row × sentence": (0, 0, 1),
    "all three": (1, 1, 1),
}
"""What each source adds to the variance of a row's mean."""


def simulate(draws: np.random.Generator, noise: tuple[int, ...], seeds: int, size: int) -> Array:
    by_seed, by_both, by_sentence = noise
    scores: Array = (
        (by_seed * seeds) ** 0.5 * draws.normal(size=(seeds, 1))
        + (by_both * seeds * size) ** 0.5 * draws.normal(size=(seeds, size))
        + (by_sentence * size) ** 0.5 * draws.normal(size=(1, size))
    )
    return scores


def row_of(label: str, scores: Array) -> Row:
    def replicate(seed: int, own: Array) -> Replicate:
        measured = {"score": Measurement(np.stack([own, np.ones_like(own)], 1), "mean", "")}
        record = Record("test", f"{label}{seed}", measured, np.zeros(0, int), run={})
        return Replicate(record.outputs, seed, record=record)

    return Row(label, [replicate(seed, own) for seed, own in enumerate(scores)])


def is_found(baseline: Row, row: Row) -> bool:
    verdict = tabulate(Layout("", None, "score", [baseline, row]))["answers"][1]["verdict"]
    return verdict in ("better", "worse")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sentences", type=int, default=500)
    arguments = parser.parse_args()
    print("| the noise comes from | false positives | power |\n|:--|--:|--:|")
    for name, noise in NOISES.items():
        draws, effect, found = np.random.default_rng(0), 4 * (2 * sum(noise)) ** 0.5, []
        for _ in range(arguments.repetitions):
            difficulty = 30 * draws.normal(size=arguments.sentences)  # the same for both rows
            first, second = (
                difficulty + simulate(draws, noise, arguments.seeds, arguments.sentences)
                for _ in range(2)
            )
            baseline = row_of("a", first)
            found.append([is_found(baseline, row_of("b", second + x)) for x in (0, effect)])
        alarms, power = np.mean(found, axis=0)
        print(f"| {name} | {alarms:.1%} | {power:.0%} |")


if __name__ == "__main__":
    main()
