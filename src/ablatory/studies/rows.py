"""From factors, named rows and columns to the overrides of each row."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from ablatory.config.ceilings import RUNS
from ablatory.config.compose import Composer
from ablatory.config.overrides import Override
from ablatory.config.tree import flatten
from ablatory.errors import InputError, unknown
from ablatory.studies import variants as designs
from ablatory.studies.naming import Choices, is_shared, listing, portable
from ablatory.studies.request_file import overrides_of, settle
from ablatory.studies.study_file import StudyFile
from ablatory.studies.variants import Factor, Variant, grid, named, one_at_a_time

OF_PARTS = {"leave_one_out": designs.leave_one_out, "cumulative": designs.cumulative}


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
    for name, part in file.parts.items():
        factors = {key for key, factor in (in_file | added).items() if len(factor) > 1}
        for key in sorted(factors & {x.key for x in overrides_of(part)}):
            raise InputError(f"the part '{name}' sets {key}, so that cannot be a factor too")
    columns = _take_columns(file, in_file, added, keyboard)
    lines = _lines(file, list(in_file.values()), list(added.values()), "study.design" in typed)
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
    optional = {x.key for x in fixed} | {key for x in variants for key in x.levels}
    variants, dropped = _where_they_apply(variants, optional, composer)
    for key in sorted(dropped - {x.key for x in fixed}) if file.design == "screening" else ():
        raise InputError(
            f"a screening needs each factor in every row, and some lack {key}; "
            "vary it in a study of its own"
        )
    return variants, settle(base, [x for x in (*fixed, *pinned) if x.key not in dropped], composer)


def _lines(file: StudyFile, listed: list[Factor], added: list[Factor], is_typed: bool) -> Factor:
    """Combine the factors that the file lists and those that were typed."""
    design, rows = file.design, file.rows or {}
    for group in file.groups.values():
        if isinstance(group, dict):
            _refuse_same_labels(rows, group)
            rows = rows | group
    if rows and (file.parts or design == "screening") and design != "leave_one_out":
        raise InputError(
            "give either `rows`, or `parts` and a design that makes rows of them; only "
            "leave_one_out takes both"
        )
    if design in OF_PARTS and not file.parts:
        raise InputError(
            f"design={design} needs `parts` in a study file, as RoPE: {{positions: rope}}"
        )
    if file.parts and design is None:
        raise InputError("`parts` need a design: leave_one_out, cumulative, screening or grid")
    if rows or design in OF_PARTS:
        if listed:
            raise InputError(
                f"beside `{'rows' if rows else 'parts'}`, `vary` can hold only the factor that "
                "`columns` names"
            )
        designed = OF_PARTS[design](file.parts) if design in OF_PARTS else []
        _refuse_same_labels(rows, (row.line for row in designed))
        listed = [[*designed, *named(rows)]]
    else:
        listed = [*designs.switches(file.parts), *listed]
    if design == "screening":
        return designs.screening([*listed, *added])
    combine = grid if design == "grid" else one_at_a_time
    if is_typed and design not in OF_PARTS:
        return combine([*listed, *added])
    return grid([combine(listed), *added])


def _refuse_same_labels(some: Iterable[str], others: Iterable[str]) -> None:
    for label in sorted(set(some) & set(others)):
        raise InputError(f"two rows are called '{label}'; rename one")


def _where_they_apply(
    variants: list[Variant], keys: set[str], composer: Composer[Any]
) -> tuple[list[Variant], set[str]]:
    """Take those keys out of the rows that lack them, as long as other rows have each value.

    Rows that become alike are one row. Return the rows, and the keys that some have lost.
    """
    lacking = [
        [x for x in row.overrides if x.key in keys and composer.lacks(x, row.overrides)]
        for row in variants
    ]
    used = {
        str(x)
        for row, own in zip(variants, lacking, strict=True)
        for x in row.overrides
        if x not in own
    }
    dropped = {x.key for own in lacking for x in own}
    dropped -= {x.key for own in lacking for x in own if str(x) not in used}  # planning refuses it
    found: dict[object, Variant] = {}
    for row, own in zip(variants, lacking, strict=True):
        line, gone = row.line, {x.key for x in own} & dropped
        for key in gone & row.levels.keys():
            line = f" {line} ".replace(f" {row.levels[key]} ", " ").strip() or "baseline"
        overrides = [x for x in row.overrides if x.key not in gone]
        levels = {key: x for key, x in row.levels.items() if key not in gone}
        same = (row.column, row.seed_block, *levels.items())
        found.setdefault(same, replace(row, line=line, overrides=overrides, levels=levels))
    return list(found.values()), dropped


def varied_keys(variants: Sequence[Variant]) -> list[str]:
    """Return the keys that not all rows set alike."""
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
        columns = named(file.columns, "column")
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


def _check(overrides: list[Override]) -> None:
    for override in overrides:
        if override.key == "seed":
            raise InputError("a row cannot set `seed`: seeds are replicates, listed under `seeds`")
        if is_shared(override.key):
            raise InputError(f"{override.key} holds for the whole study, so rows cannot vary it")
