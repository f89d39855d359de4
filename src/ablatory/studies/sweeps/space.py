"""The settings that a sweep may choose, written in Hydra's sweep grammar."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser import types
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from ablatory.config.compose import Composer
from ablatory.config.overrides import Override, parse_choices, parse_sweep, spell
from ablatory.config.tree import flatten
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.reports.paths import relative
from ablatory.studies.naming import Choices, is_shared, listing

Distribution = CategoricalDistribution | FloatDistribution | IntDistribution
RESOLUTION = 1e-3
"""Draws are rounded to this share of their interval, so that they read well in a command."""


@dataclass(frozen=True)
class Dimension:
    name: str
    """The parameter's name in Optuna: the key, plus its condition if the key has several."""
    key: str
    distribution: Distribution
    choices: Json
    """By their spelling, the choices that Optuna cannot store as they are."""
    conditions: Sequence[Choices]

    def override(self, value: Any) -> Override:
        return Override.of(self.key, self.choices.get(value, value))

    def values(self) -> Sequence[Any]:
        spread = self.distribution
        if isinstance(spread, CategoricalDistribution):
            return spread.choices
        if isinstance(spread, IntDistribution):
            return range(spread.low, spread.high + 1, spread.step)
        raise InputError(
            f"a grid cannot list the interval of {self.key}; use choice(…) or range(…)"
        )

    def at(self, share: float) -> Any:
        """The value that stands that far, in [0, 1), along the dimension."""
        spread = self.distribution
        if isinstance(spread, IntDistribution) and spread.log:
            return min(spread.high, int(spread.low * ((spread.high + 1) / spread.low) ** share))
        if not isinstance(spread, FloatDistribution):
            return self.values()[int(share * len(self.values()))]
        low, high = spread.low, spread.high
        return self.rounded(
            low * (high / low) ** share if spread.log else low + share * (high - low)
        )

    def rounded(self, value: Any) -> Any:
        if not isinstance(spread := self.distribution, FloatDistribution):
            return value
        span = (
            value * math.log(spread.high / spread.low) if spread.log else spread.high - spread.low
        )
        digits = math.ceil(-math.log10(span * RESOLUTION))
        return min(spread.high, max(spread.low, round(value, digits)))

    def describe(self) -> Json:
        spread = self.distribution
        described: Json = {"name": self.name, "key": self.key}
        if isinstance(spread, CategoricalDistribution):
            described["choices"] = relative(list(spread.choices))
        else:
            described |= {"low": spread.low, "high": spread.high, "log": spread.log}
            described |= {"step": spread.step}
        return described | {"when": " ".join(map(listing, self.conditions))}


Choose = Callable[[Dimension], Any]


@dataclass(frozen=True)
class Space:
    dimensions: list[Dimension]
    """A conditional one stands after those that its conditions name."""
    base: list[Override]
    composer: Composer[Any]

    def draw(self, choose: Choose) -> Json:
        """A point: a value for each dimension whose conditions hold, by name."""
        point: Json = {}
        for dimension in self.dimensions:
            if self._applies(dimension, point):
                point[dimension.name] = choose(dimension)
        return point

    def grid(self, start: int = 0, point: Json | None = None) -> Iterator[Json]:
        """Every point that goes on from this one."""
        point = point or {}
        if start == len(self.dimensions):
            yield point
        elif self._applies(dimension := self.dimensions[start], point):
            for value in dimension.values():
                yield from self.grid(start + 1, point | {dimension.name: value})
        else:
            yield from self.grid(start + 1, point)

    def overrides(self, point: Json) -> list[Override]:
        return [each.override(point[each.name]) for each in self.dimensions if each.name in point]

    def _applies(self, dimension: Dimension, point: Json) -> bool:
        given = [*self.base, *self.overrides(point)] if dimension.conditions else []
        return all(any(self._holds(x, given) for x in either) for either in dimension.conditions)

    def _holds(self, condition: Override, given: list[Override]) -> bool:
        if same_key := [each for each in given if each.key == condition.key]:
            return bool(same_key[-1].value == condition.value)
        chosen = self.composer.choices(given)
        defaults = self.composer.groups(chosen)
        if self.composer.is_choice(condition):
            return self.composer.groups([*chosen, condition]) == defaults
        return bool(flatten(defaults).get(condition.key, ...) == condition.value)


def read_dimensions(space: Json, when: dict[str, Json]) -> list[Dimension]:
    """`when` maps a condition, such as `optim=adam,sgd`, to more of the space."""
    entries = [
        (condition, key, value)
        for condition, part in {"": space, **when}.items()
        for key, value in flatten(part, whole=True).items()
    ]
    uses = Counter(key for _, key, _ in entries)
    dimensions = []
    for index, (condition, key, value) in enumerate(entries):
        conditions = [parse_choices(word) for word in condition.split()]
        later = {key for _, key, _ in entries[index:]}
        for named in later.intersection(either[0].key for either in conditions):
            raise InputError(f"when: '{condition}' must stand after every part that draws {named}")
        bare = Override.of(key, None)
        if bare.key == "seed" or is_shared(bare.key):
            raise InputError(f"{bare.key} cannot be searched: it is the same for all trials")
        name = f"{key} [{condition}]" if condition and uses[key] > 1 else key
        dimensions.append(Dimension(name, key, *_distribution(key, value), conditions))
    return dimensions


def _distribution(key: str, value: Any) -> tuple[Distribution, Json]:
    """A list is a choice, and a plain value a choice of one."""
    sweep = parse_sweep(key, value) if isinstance(value, str) else None
    try:
        if isinstance(sweep, types.IntervalSweep):
            if sweep.start is None or sweep.end is None or sweep.start >= sweep.end:
                raise ValueError("its first bound must be the lower one")
            whole = isinstance(sweep.start, int) and isinstance(sweep.end, int)
            kind: Any = IntDistribution if whole else FloatDistribution
            return kind(sweep.start, sweep.end, log="log" in sweep.tags), {}
        if isinstance(sweep, types.RangeSweep) and isinstance(steps := sweep.range(), range):
            if not steps:
                raise ValueError("it is empty")
            low, high = sorted((steps[0], steps[-1]))
            return IntDistribution(low, high, "log" in sweep.tags, abs(steps.step)), {}
    except ValueError as error:
        raise InputError(f"{key}: {value} cannot be searched: {error}") from None
    if sweep:
        value = [choice.value for choice in parse_choices(f"{key}={value}")]
    values = {spell(each): each for each in (value if isinstance(value, list) else [value])}
    if not values:
        raise InputError(f"{key} lists no values to search")
    nested = {text: each for text, each in values.items() if isinstance(each, list | dict)}
    return CategoricalDistribution([x if x in nested else values[x] for x in values]), nested
