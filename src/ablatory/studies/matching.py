"""Counting a row's parameters before it trains, and solving a setting for the baseline's count."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from omegaconf import OmegaConf

from ablatory.config.overrides import Override
from ablatory.config.signatures import check_function
from ablatory.config.tree import flatten
from ablatory.engine.planner import Run
from ablatory.errors import InputError, unknown
from ablatory.notices import warn
from ablatory.studies.design import Study
from ablatory.studies.recipe import Recipe
from ablatory.studies.variants import Variant

TOLERANCE = 0.01
MOST_DOUBLINGS = 12
REACH = 64
"""How far from a refused value, such as a width that the heads do not divide, another is sought."""


def count_parameters(run: Run, study: Study, recipe: Recipe) -> int | None:
    """Return the size of the run's model, or None if only running it could tell."""
    if (name := study.options.count_with) is None:
        return recipe.count_parameters(run)
    check_function(name, recipe.composer.import_roots)
    with recipe.own_code.importable():
        try:
            return int(pkgutil.resolve_name(name)(OmegaConf.create(run.config.tree())))
        except Exception as error:
            raise InputError(f"count_with: {name} gave no number: {error!r}") from None


def matched(study: Study, recipe: Recipe) -> Study:
    """Return the study with its `match` solved in each row, against its column's first."""
    if (key := study.options.match) is None:
        return study

    def plan(overrides: Sequence[Override]) -> Run:
        return recipe.plan_run(overrides, study.shared)

    def size(overrides: Sequence[Override]) -> int:
        if not (count := count_parameters(plan(overrides), study, recipe)):
            raise InputError(
                "`match` needs each row's parameters before it trains; name a function that "
                "counts them from a config, as `count_with: train.count_parameters`"
            )
        return count

    baselines = {row.column: row for row in reversed(study.variants)}
    targets = {column: size(row.overrides) for column, row in baselines.items()}

    def solved(row: Variant) -> Variant:
        baseline, target = baselines[row.column], targets[row.column]
        if abs(size(row.overrides) / target - 1) <= TOLERANCE:
            return row
        if any(x.key == key and x not in baseline.overrides for x in row.overrides):
            raise InputError(f"it sets {key}, which `match` would choose; match by another key")
        values, others = flatten(plan(row.overrides).config.tree()), list(row.overrides)
        others = [x for x in others if x.key != key]
        if key not in values:
            raise unknown("key for `match`:", key, values)
        if type(start := values[key] or 1) is not int:
            raise InputError(f"`match` takes a whole number, and {key} is {start!r}")
        value, found = _solve(lambda x: size([*others, Override(key, x)]), start, target, key)
        if abs(off := found / target - 1) > TOLERANCE:
            warn(
                f"'{row.label}' is {off:+.1%} off the baseline's parameters, at the nearest {key}."
            )
        return replace(row, overrides=[*others, Override(key, value)], matched=Override(key, value))

    variants = []
    for row in study.variants:
        try:
            variants.append(solved(row))
        except InputError as error:
            raise InputError(f"row '{row.label}': {error}") from None
    return replace(study, variants=variants)


def _solve(size: Callable[[int], int], start: int, target: int, key: str) -> tuple[int, int]:
    """Return the value whose size is nearest to the target, and that size. It grows with it."""

    @cache
    def size_at(value: int) -> int | None:
        try:
            return size(value)
        except InputError:
            return None

    def allowed(near: int, above: int, below: float) -> int | None:
        around = (near + sign * step for step in range(REACH) for sign in (1, -1))
        return next((x for x in around if above < x < below and size_at(x)), None)

    def excess(value: int) -> int:
        return (size_at(value) or size(value)) - target

    low = high = start
    for _ in range(MOST_DOUBLINGS):
        if excess(high) < 0 and (further := allowed(2 * high, high, float("inf"))):
            if excess(further) <= excess(high):
                break
            low, high = high, further
        elif excess(low) > 0 and (further := allowed(low // 2, 0, low)):
            low, high = further, low
    while middle := allowed((low + high) // 2, low, high) if excess(low) < 0 < excess(high) else 0:
        low, high = (middle, high) if excess(middle) < 0 else (low, middle)
    best = min(low, high, key=lambda value: abs(excess(value)))
    if excess(low) * excess(high) > 0 and abs(excess(best)) > TOLERANCE * target:
        raise InputError(
            f"no {key} gives the baseline's {target:,} parameters: the nearest, {best}, gives "
            f"{excess(best) + target:,}; match by another key, such as a width or a depth"
        )
    return best, excess(best) + target
