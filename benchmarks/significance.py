"""How often a table finds an effect that is not there, and one that is.

Each repetition is a table made by the code that makes reports, from simulated scores for each seed
and sentence. The real effect is four standard errors of the difference, unless a regime says so.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

import numpy as np

from ablatory.analysis.documents import Comparison
from ablatory.analysis.summary import tabulate
from ablatory.analysis.table import Replicate, Row, StudyTable
from ablatory.engine.result import Result
from ablatory.measurement import Array, mean
from ablatory.metrics import Measurement
from ablatory.studies.more_runs import seeds_wanted
from ablatory.studies.variants import screening, switches

Noise = tuple[float, float, float]
"""What seeds, seed × sentence and row × sentence add to the variance of a mean of three seeds."""
SEEDS, ALL_THREE = (1, 0, 0), (1, 1, 1)
SEED_DEVIATION = 3**0.5
MOST_SEEDS = 10


@dataclass
class World:
    """One repetition's random numbers, and its real effect as a share of the regime's."""

    draws: np.random.Generator
    effect: float
    sentences: int = 500
    difficulty: Array = field(init=False)

    def __post_init__(self) -> None:
        self.difficulty = 30 * self.draws.normal(size=self.sentences)

    def luck(self, noise: Noise, seeds: int) -> Array:
        """(seeds, sentences)"""
        by_seed, by_both, by_sentence = noise
        scores: Array = (
            (3 * by_seed) ** 0.5 * self.draws.normal(size=(seeds, 1))
            + (3 * by_both * self.sentences) ** 0.5
            * self.draws.normal(size=(seeds, self.sentences))
            + (by_sentence * self.sentences) ** 0.5 * self.draws.normal(size=(1, self.sentences))
        )
        return scores

    def row(self, label: str, luck: Array, model: str | None = None) -> Row:
        """Rows of one `model` share each seed's training."""

        def replicate(seed: int, own: Array) -> Replicate:
            measured = {"score": Measurement(np.stack([own, np.ones_like(own)], 1), mean, "")}
            record = Result(measured, f"{label}{seed}")
            trainings = [f"{model or label}{seed}"]
            return Replicate(record.outputs, seed, result=record, trainings=trainings)

        return Row(label, [replicate(*each) for each in enumerate(self.difficulty + luck)])


def table_of(*rows: Row) -> StudyTable:
    return StudyTable("", None, "score", list(rows))


def has_verdict(*rows: Row) -> bool:
    return tabulate(table_of(*rows))["answers"][1]["verdict"] in ("better", "worse")


def independent(world: World, noise: Noise, seeds: Sequence[int] = (3, 3)) -> bool:
    error = sum(3 * (noise[0] + noise[1]) / count + noise[2] for count in seeds) ** 0.5
    first, second = (world.luck(noise, count) for count in seeds)
    return has_verdict(world.row("a", first), world.row("b", second + 4 * error * world.effect))


def other_search(world: World, own: Noise, seeds: int = 3) -> bool:
    """The gain is one seed deviation. `own` is the noise of the search's gain."""
    model = world.luck(SEEDS, 3)
    searched = model[:seeds] + world.luck(own, seeds) + SEED_DEVIATION * world.effect
    return has_verdict(world.row("greedy", model, "model"), world.row("beam", searched, "model"))


def crossed(world: World, searches: int) -> bool:
    """The main effect of a training factor, crossed with searches that change next to nothing."""
    models = {"a": world.luck(SEEDS, 3), "b": world.luck(SEEDS, 3) + 4 * 2**0.5 * world.effect}
    rows = [
        replace(
            world.row(f"{name} {search}", models[name] + world.luck((0, 1e-4, 0), 3), name),
            levels={"training": name, "search": str(search)},
        )
        for name, search in product(models, range(searches))
    ]
    return excludes_zero(tabulate(table_of(*rows))["main_effects"][0])


def until_narrow(world: World, noise: Noise, half_width: float) -> bool:
    """Seeds are added as `study.half_width` adds them. The effect is twice that half-width."""
    shifts = {"a": 0, "b": 2 * half_width * world.effect}
    rows = [world.row(name, world.luck(noise, MOST_SEEDS) + x) for name, x in shifts.items()]
    first = [replace(row, replicates=row.replicates[:3]) for row in rows]
    wanted = seeds_wanted(table_of(*first), half_width, MOST_SEEDS)
    for begun, row in zip(first, rows, strict=True):
        added = row.replicates[3 : wanted[row.label]]
        begun.replicates += [replace(each, is_added=True) for each in added]
    return has_verdict(*first)


def copied(world: World) -> bool:
    """Each row's one file is given twice."""
    first, second = (world.luck(SEEDS, 1).repeat(2, 0) for _ in range(2))
    return has_verdict(world.row("a", first), world.row("b", second + 10 * world.effect))


def diverging(world: World) -> bool:
    """A row's seven worst seeds of ten fail."""
    luck = world.luck(SEEDS, 10)
    row = world.row("b", luck[np.argsort(-luck.mean(1))] + 4 * world.effect)
    row.replicates[3:] = [replace(x, result=None, error="diverged") for x in row.replicates[3:]]
    return has_verdict(world.row("a", world.luck(SEEDS, 10)), row)


def small_test(world: World, sentences: int) -> bool:
    return independent(replace(world, sentences=sentences), (0, 0.01, 1))


def at_the_margin(world: World, noise: Noise, seeds: Sequence[int] = (3, 3)) -> bool:
    """The rows differ by just the margin, four standard errors. The real finding is at 0."""
    margin = 4 * sum(3 * (noise[0] + noise[1]) / count + noise[2] for count in seeds) ** 0.5
    first, second = (world.luck(noise, count) for count in seeds)
    rows = world.row("a", first), world.row("b", second + margin * (1 - world.effect))
    return (
        tabulate(replace(table_of(*rows), margin=margin))["answers"][1]["verdict"] == "equivalent"
    )


def excludes_zero(cell: Comparison) -> bool:
    """Look before the correction, which would hide a fault."""
    low, high = cell["interval"] or (0, 0)
    return bool(low > 0 or high < 0)


def screened(world: World, noise: Noise, factors: int = 8) -> bool:
    """The first part's main effect, beside a large one of the second. Each row has one seed."""
    variants = screening(switches({f"part {n}": {f"key{n}": 1} for n in range(factors)}))
    error = 2 * ((3 * (noise[0] + noise[1]) + noise[2]) / len(variants)) ** 0.5
    rows = []
    for number, variant in enumerate(variants):
        has_first, has_second = (variant.levels[x] == x for x in ("part 0", "part 1"))
        shift = error * (4 * world.effect * has_first + 10 * has_second)
        row = world.row(str(number), world.luck(noise, 1) + shift)
        rows.append(replace(row, levels=variant.levels))
    return excludes_zero(tabulate(replace(table_of(*rows), design="screening"))["main_effects"][0])


def interacting(world: World, noise: Noise, is_search: bool = False) -> bool:
    """Two factors with large main effects. If the second is a search, it shares the trainings."""
    error, rows = 2 * sum(noise) ** 0.5, []
    for first in (0, 1):
        model = world.luck(SEEDS, 3) * is_search
        for second in (0, 1):
            shift = error * (10 * (first + second) + 4 * world.effect * first * second)
            name = f"model {first}" if is_search else None
            row = world.row(f"{first} {second}", model + world.luck(noise, 3) + shift, name)
            rows.append(replace(row, levels={"a": str(first), "b": str(second)}))
    return excludes_zero(tabulate(table_of(*rows))["interactions"][0]["tests"][0])


REGIMES: dict[str, Callable[[World], bool]] = {
    "noise from seeds": partial(independent, noise=SEEDS),
    "noise from seed × sentence": partial(independent, noise=(0, 1, 0)),
    "noise from row × sentence": partial(independent, noise=(0, 1e-4, 1)),
    "noise from all three": partial(independent, noise=ALL_THREE),
    "2 seeds against 10": partial(independent, noise=SEEDS, seeds=(2, 10)),
    "2 against 10, all three noises": partial(independent, noise=ALL_THREE, seeds=(2, 10)),
    "another search, its gain varying by seed": partial(other_search, own=(0.0625, 0, 0)),
    "another search, by all three": partial(other_search, own=(0.02, 0.02, 0.02)),
    "another search, one seed missing": partial(other_search, own=(0.0625, 0, 0), seeds=2),
    "a main effect across 2 searches": partial(crossed, searches=2),
    "a main effect across 4 searches": partial(crossed, searches=4),
    "seeds added for `half_width`": partial(until_narrow, noise=SEEDS, half_width=2.5),
    "the same, all three noises": partial(until_narrow, noise=ALL_THREE, half_width=4.5),
    "one file given as two seeds": copied,
    "7 of 10 seeds diverge": diverging,
    "1 test sentence": partial(small_test, sentences=1),
    "10 test sentences": partial(small_test, sentences=10),
    "`equivalent` at the margin, noise from seeds": partial(at_the_margin, noise=SEEDS),
    "`equivalent` at the margin, all three noises": partial(at_the_margin, noise=ALL_THREE),
    "`equivalent`, 2 seeds against 10": partial(at_the_margin, noise=SEEDS, seeds=(2, 10)),
    "a screening of 8 parts, noise from seeds": partial(screened, noise=SEEDS),
    "a screening of 8 parts, all three noises": partial(screened, noise=ALL_THREE),
    "a screening of 4 parts, all three noises": partial(screened, noise=ALL_THREE, factors=4),
    "an interaction, noise from seeds": partial(interacting, noise=SEEDS),
    "an interaction, all three noises": partial(interacting, noise=ALL_THREE),
    "an interaction with a search": partial(interacting, noise=(0.02, 0.02, 0.02), is_search=True),
}


def rates(regime: Callable[[World], bool], repetitions: int) -> Iterator[float]:
    """Yield the share of tables with a finding, without the real effect and with it."""
    for effect in (0, 1):
        draws = np.random.default_rng(0)
        yield float(np.mean([regime(World(draws, effect)) for _ in range(repetitions)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the regimes that have one of these")
    parser.add_argument("--repetitions", type=int, default=2000)
    arguments = parser.parse_args()
    print("| regime | false positives | power |\n|:--|--:|--:|")
    for name, regime in REGIMES.items():
        if any(word in name for word in arguments.words or [""]):
            alarms, power = rates(regime, arguments.repetitions)
            print(f"| {name} | {alarms:.1%} | {power:.0%} |", flush=True)


if __name__ == "__main__":
    main()
