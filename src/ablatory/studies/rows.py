"""From factors, named rows and columns to the overrides of each row."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from ablatory.analysis.documents import Tuned
from ablatory.analysis.table import full_label
from ablatory.config.ceilings import RUNS
from ablatory.config.compose import Composer
from ablatory.config.overrides import Override
from ablatory.config.tree import flatten
from ablatory.errors import InputError, unknown
from ablatory.files import Json
from ablatory.studies.naming import Choices, is_shared, listing, portable
from ablatory.studies.request_file import overrides_of, settle
from ablatory.studies.study_file import Design, StudyFile

NAMED_ROWS = "row"
"""What the factor is called whose levels are a file's named rows."""


@dataclass(frozen=True)
class Variant:
    line: str
    overrides: list[Override]
    levels: dict[str, str] = field(default_factory=dict)
    column: str | None = None
    tuned: Tuned | None = None

    @property
    def label(self) -> str:
        return full_label(self.line, self.column)


Factor = list[Variant]


def design_rows(
    file: StudyFile, typed: dict[str, Choices], composer: Composer[Any], seeds: int
) -> tuple[list[Variant], list[Override]]:
    """The rows, column by column, and the overrides that they all share."""
    keyboard = {key: x for key, x in typed.items() if x[0].group not in ("study", "report", "seed")}
    at_keyboard = {id(choice) for choices in keyboard.values() for choice in choices}
    base = [override for override in overrides_of(file.base) if override.key != "seed"]
    listed = {key: _choices(key, x) for key, x in flatten(file.vary).items() if key != "seed"}
    in_file = {key: _factor(keyboard.pop(key, choices)) for key, choices in listed.items()}
    added = {key: _factor(choices) for key, choices in keyboard.items() if len(choices) > 1}
    fixed = [choices[0] for choices in keyboard.values() if len(choices) == 1]
    pinned = [x for only, *others in in_file.values() if not others for x in only.overrides]
    columns = _take_columns(file, in_file, added, keyboard)
    if file.rows:
        if in_file:
            raise InputError("beside `rows`, `vary` can hold only the factor that `columns` names")
        in_file = {NAMED_ROWS: _named(file.rows, NAMED_ROWS)}

    files, others = list(in_file.values()), list(added.values())
    if "study.design" in typed and file.design:
        lines = _combine([*files, *others], file.design)
    else:
        lines = _combine([_combine(files, file.design or "one_at_a_time"), *others], "grid")
    rows = len(columns) * len(lines)
    RUNS.check(rows * seeds, f"{rows:,} rows by {seeds:,} seeds are")
    variants = []
    for column, each in product(columns, lines):
        overrides = [*column.overrides, *each.overrides]
        _check(overrides)
        from_file = [x for x in overrides if id(x) not in at_keyboard]
        from_keyboard = [x for x in overrides if id(x) in at_keyboard]
        settled = settle([*base, *from_file], [*from_keyboard, *fixed], composer)
        variants.append(
            replace(
                each, overrides=settled, line=each.line or "baseline", column=column.line or None
            )
        )
    return variants, settle(base, [*fixed, *pinned], composer)


def varied_keys(variants: Sequence[Variant]) -> list[str]:
    """Those that not all rows set alike."""
    uses = Counter((x.key, str(x)) for variant in variants for x in variant.overrides)
    return [key for (key, _), count in uses.items() if count < len(variants)]


def _take_columns(
    file: StudyFile,
    in_file: dict[str, Factor],
    added: dict[str, Factor],
    keyboard: dict[str, Choices],
) -> Factor:
    """A factor that becomes the columns is taken out of those of the rows."""
    if not file.columns:
        return [Variant("", [])]
    if isinstance(file.columns, dict):
        columns = _named(file.columns, "column")
        for key in keyboard.keys() & {x.key for column in columns for x in column.overrides}:
            raise InputError(
                f"the columns set {key}, so a typed value would make them alike; "
                "add study.columns=null to do without them"
            )
        return columns
    if factor := in_file.pop(file.columns, None) or added.pop(file.columns, None):
        return factor
    if not (in_file or added):
        raise InputError(f"study.columns names a factor, so list values, as {file.columns}=a,b")
    raise unknown("factor for study.columns", file.columns, [*in_file, *added])


def _choices(key: str, values: object) -> Choices:
    if not isinstance(values, list) or not values:
        raise InputError(f"vary: {key} should be a list of values, such as [1, 2]")
    return [Override.of(key, value) for value in values]


def _factor(choices: Choices) -> Factor:
    labels = [str(portable(choice)) for choice in choices]
    if len(set(labels)) < len(labels):
        raise InputError(f"{listing(choices)} lists a value twice")
    return [
        Variant(x, [choice], {choice.key: x}) for x, choice in zip(labels, choices, strict=True)
    ]


def _named(mappings: dict[str, Json], factor: str) -> Factor:
    return [Variant(label, overrides_of(x), {factor: label}) for label, x in mappings.items()]


def _combine(factors: list[Factor], design: Design) -> list[Variant]:
    def merge(chosen: Sequence[Variant], shown: Sequence[Variant]) -> Variant:
        return Variant(
            " ".join(level.line for level in shown if level.line),
            [override for level in chosen for override in level.overrides],
            {factor: name for level in chosen for factor, name in level.levels.items()},
        )

    if design == "grid":
        RUNS.check(rows := math.prod(map(len, factors)), f"a grid of {rows:,} rows is")
        return [merge(levels, levels) for levels in product(*factors)]
    first = [factor[0] for factor in factors]
    return [merge(first, first)] + [
        merge([*first[:index], level, *first[index + 1 :]], [level])
        for index, factor in enumerate(factors)
        for level in factor[1:]
    ]


def _check(overrides: list[Override]) -> None:
    for override in overrides:
        if override.key == "seed":
            raise InputError("a row cannot set `seed`: seeds are replicates, listed under `seeds`")
        if is_shared(override.key):
            raise InputError(f"{override.key} holds for the whole study, so rows cannot vary it")
