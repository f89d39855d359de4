"""A row as it is designed, and the ways in which factors combine into rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product

from ablatory.analysis.documents import NAMED_ROWS, Tuned
from ablatory.analysis.table import full_label
from ablatory.config.ceilings import RUNS
from ablatory.config.overrides import Override
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.studies.request_file import overrides_of

MOST_SCREENED = 16


@dataclass(frozen=True)
class Variant:
    line: str
    overrides: list[Override]
    levels: dict[str, str] = field(default_factory=dict)
    column: str | None = None
    tuned: Tuned | None = None
    matched: Override | None = None
    seed_block: int = 0
    """Rows of different blocks share no seed."""

    @property
    def label(self) -> str:
        return full_label(self.line, self.column)


Factor = list[Variant]


def named(mappings: dict[str, Json], factor: str = NAMED_ROWS) -> Factor:
    return [Variant(label, overrides_of(x), {factor: label}) for label, x in mappings.items()]


def grid(factors: Sequence[Factor]) -> Factor:
    RUNS.check(rows := math.prod(map(len, factors)), f"a grid of {rows:,} rows is")
    return [_merged(levels, levels) for levels in product(*factors)]


def one_at_a_time(factors: Sequence[Factor]) -> Factor:
    first = [factor[0] for factor in factors]
    return [_merged(first, first)] + [
        _merged([*first[:index], level, *first[index + 1 :]], [level])
        for index, factor in enumerate(factors)
        for level in factor[1:]
    ]


def switches(parts: dict[str, Json]) -> list[Factor]:
    """Return a factor for each part, whose levels are without it and with it."""
    own = {name: overrides_of(x) for name, x in parts.items()}
    for name in (name for name, overrides in own.items() if not overrides):
        raise InputError(f"the part '{name}' sets nothing; give it the keys that switch it on")
    for first, second in combinations(own, 2):
        for key in sorted({x.key for x in own[first]} & {x.key for x in own[second]}):
            raise InputError(
                f"the parts '{first}' and '{second}' both set {key}, so neither can be left out "
                "alone; join them into one part, or write the rows out under `rows`"
            )
    return [
        [Variant("", [], {name: f"no {name}"}), Variant(f"+ {name}", x, {name: name})]
        for name, x in own.items()
    ]


def leave_one_out(parts: dict[str, Json]) -> Factor:
    every = dict(zip(parts, (on for _, on in switches(parts)), strict=True))
    rows = {"Full model": list(every.values())}
    rows |= {f"− {name}": [x for other, x in every.items() if other != name] for name in every}
    return _relabelled(rows)


def cumulative(parts: dict[str, Json]) -> Factor:
    every = [on for _, on in switches(parts)]
    return _relabelled({"Base": [], **{x.line: every[:at] for at, x in enumerate(every, 1)}})


def screening(factors: Sequence[Factor]) -> Factor:
    """Return a fraction of the grid in which no main effect is mixed up with a pair of factors.

    A row is a number, and a factor a mask of its bits, whose parity gives the factor's level.
    Masks with an odd count of bits make the resolution IV.
    """
    fixed, varied = ([x for x in factors if (len(x) > 1) == side] for side in (False, True))
    for factor in (factor for factor in varied if len(factor) > 2):
        raise InputError(
            f"a screening takes two levels of each factor, and {next(iter(factor[0].levels))} has "
            f"{len(factor)}; keep two, or use design=grid"
        )
    if not 1 < len(varied) <= MOST_SCREENED:
        raise InputError(
            f"a screening takes 2 to {MOST_SCREENED} factors, and this has {len(varied)}; "
            + ("join some into one part, or screen them in turns" if varied[1:] else "use a grid")
        )
    bits = (2 * len(varied) - 1).bit_length()
    masks = sorted((x for x in range(2**bits) if x.bit_count() % 2), key=int.bit_count)
    masks = [1, 2, 4, 8, 15] if len(varied) == 5 else masks  # resolution V
    rows = []
    for row in range(2**bits):
        levels = [x[(row & mask).bit_count() % 2] for x, mask in zip(varied, masks, strict=False)]
        rows.append(replace(_merged([*(x[0] for x in fixed), *levels], levels), seed_block=row))
    return rows


def _relabelled(rows: dict[str, list[Variant]]) -> Factor:
    return [Variant(x, _merged(on, []).overrides, {NAMED_ROWS: x}) for x, on in rows.items()]


def _merged(chosen: Sequence[Variant], shown: Sequence[Variant]) -> Variant:
    return Variant(
        " ".join(level.line for level in shown if level.line),
        [override for level in chosen for override in level.overrides],
        {factor: name for level in chosen for factor, name in level.levels.items()},
    )
