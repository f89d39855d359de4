"""From a study file and the command line to rows and seeds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from ablatory.config.compose import Composer
from ablatory.config.overrides import Override, parse_choices, spell
from ablatory.config.settings import Settings, validate
from ablatory.config.tree import flatten
from ablatory.errors import InputError
from ablatory.files import Json, digest
from ablatory.reporting.folder import relative
from ablatory.studies.precedence import settle
from ablatory.studies.study_file import Design, StudyFile, find_study, read_study

SHARED_GROUPS = ("launcher", "logger")
"""They hold for a whole study, and change none of its runs."""
LONGEST_SUFFIX = 100
WHOLE_VALUES = ("teacher.overrides",)


class Options(Settings):
    """`study.*` on the command line."""

    name: str | None = None
    question: str | None = None
    design: Design | None = None
    metric: str | None = None
    reuse: str | None = None
    speed: bool | None = None


@dataclass(frozen=True)
class Variant:
    label: str
    overrides: list[Override]


@dataclass(frozen=True)
class Study:
    name: str
    question: str | None
    metric: str | None
    variants: list[Variant]
    shared: list[Override]
    """The base and the unvaried overrides, which say what a teacher is."""
    seeds: list[int] | None
    reuse: str | None
    speed: bool
    words: list[str]
    """What to type after `ablatory study` to ask for it again."""


Factor = list[Variant]


def design_study(words: Sequence[str], composer: Composer) -> Study:
    named = bool(words) and ("=" not in words[0] or Path(words[0]).is_file())
    path = find_study(words[0]) if named and not words[0].startswith("~") else None
    file = read_study(path) if path else StudyFile()
    typed = {choices[0].key: choices for choices in map(_parse, words[bool(path) :])}
    if "study.seeds" in typed:
        typed["seed"] = _seed_choices(typed.pop("study.seeds"))
    options = _options(typed)
    run_keys = {key: choices for key, choices in typed.items() if not key.startswith("study.")}

    base = _overrides(file.base)
    listed = {key: _choices(key, values) for key, values in flatten(file.vary).items()}
    seeds = _seeds(run_keys.pop("seed", None) or listed.get("seed"), file, base)
    listed.pop("seed", None)
    in_file = [_factor(run_keys.pop(key, choices)) for key, choices in listed.items()]
    pinned = [x for only, *others in in_file if not others for x in only.overrides]
    if file.rows:
        in_file = [[Variant(label, _overrides(row)) for label, row in file.rows.items()]]
    fixed = [choices[0] for choices in run_keys.values() if len(choices) == 1]
    added = [_factor(choices) for choices in run_keys.values() if len(choices) > 1]

    if options.design:
        combined = _combine([*in_file, *added], options.design)
    else:
        combined = _combine([_combine(in_file, file.design or "one_at_a_time"), *added], "grid")
    _check_variants(combined)
    base = [override for override in base if override.key != "seed"]
    at_keyboard = {id(choice) for choices in typed.values() for choice in choices}
    variants = []
    for each in combined:
        from_file = [x for x in each.overrides if id(x) not in at_keyboard]
        from_keyboard = [x for x in each.overrides if id(x) in at_keyboard]
        settled = settle([*base, *from_file], [*from_keyboard, *fixed], composer)
        variants.append(Variant(each.label or "baseline", settled))
    shared = settle(base, [*fixed, *pinned], composer)

    telling = [choices for key, choices in typed.items() if _changes_table(key)]
    stem = file.name or (path.stem if path else None)
    name = options.name or "--".join(filter(None, [stem, _slug(telling)])) or "default"
    if options.name:
        telling.append(typed["study.name"])
    again = [relative(word) for word in words[: bool(path)]] + list(map(_listing, telling))
    question, metric = options.question or file.question, options.metric or file.metric
    speed = file.speed if options.speed is None else options.speed
    return Study(name, question, metric, variants, shared, seeds, options.reuse, speed, again)


def portable(override: Override) -> Override:
    return Override(override.key, relative(override.value), override.prefix)


def is_shared(key: str) -> bool:
    return key.split(".")[0] in SHARED_GROUPS


def _parse(word: str) -> list[Override]:
    key, _, text = word.partition("=")
    if key in ("study.name", "study.question") and text[:1] not in ("'", '"'):
        return [Override(key, text)]  # 3.10 is no number here, and a comma makes no list
    return parse_choices(word)


def _options(typed: dict[str, list[Override]]) -> Options:
    values: Json = {}
    for key, (first, *others) in typed.items():
        if key.startswith("study."):
            if others:
                raise InputError(f"{key} takes one value")
            values[key.removeprefix("study.")] = (
                first.value if key == "study.speed" or first.value is None else str(first.value)
            )
    return validate(Options, values, "study")


def _overrides(mapping: Json) -> list[Override]:
    return [Override.of(key, value) for key, value in flatten(mapping, whole=WHOLE_VALUES).items()]


def _choices(key: str, values: object) -> list[Override]:
    if not isinstance(values, list) or not values:
        raise InputError(f"vary: {key} should be a list of values, such as [1, 2]")
    return [Override.of(key, value) for value in values]


def _seed_choices(choices: list[Override]) -> list[Override]:
    return (
        _choices("seed", choices[0].value)
        if isinstance(choices[0].value, list)
        else [Override("seed", choice.value) for choice in choices]
    )


def _seeds(
    choices: list[Override] | None, file: StudyFile, base: list[Override]
) -> list[int] | None:
    in_base = [override.value for override in base if override.key == "seed"]
    seeds = [choice.value for choice in choices] if choices else file.seeds or in_base
    if any(seeds.count(seed) > 1 for seed in seeds):
        raise InputError(
            f"the seeds {spell(seeds)} repeat; a repeat is the same run, not a replicate"
        )
    return seeds or None


def _factor(choices: list[Override]) -> Factor:
    labels = [str(portable(choice)) for choice in choices]
    if len(set(labels)) < len(labels):
        raise InputError(f"{_listing(choices)} lists a value twice")
    return [Variant(label, [choice]) for label, choice in zip(labels, choices, strict=True)]


def _combine(factors: list[Factor], design: Design) -> list[Variant]:
    def merge(levels: Sequence[Variant], shown: Sequence[Variant]) -> Variant:
        label = " ".join(level.label for level in shown if level.label)
        return Variant(label, [override for level in levels for override in level.overrides])

    if design == "grid":
        return [merge(levels, levels) for levels in product(*factors)]
    first = [factor[0] for factor in factors]
    return [merge(first, first)] + [
        merge([*first[:index], level, *first[index + 1 :]], [level])
        for index, factor in enumerate(factors)
        for level in factor[1:]
    ]


def _check_variants(variants: list[Variant]) -> None:
    for override in (override for variant in variants for override in variant.overrides):
        if override.key == "seed":
            raise InputError("a row cannot set `seed`: seeds are replicates, listed under `seeds`")
        if is_shared(override.key):
            raise InputError(f"{override.key} holds for the whole study, so rows cannot vary it")


def _changes_table(key: str) -> bool:
    return not is_shared(key) and key not in ("study.name", "study.reuse")


def _listing(choices: list[Override]) -> str:
    first, *others = map(portable, choices)
    return ",".join([str(first), *(spell(other.value) for other in others)])


def _slug(typed: list[list[Override]]) -> str:
    """A folder name for the overrides. Where it cannot spell them out, a digest tells it apart."""
    spelt = "_".join(map(_listing, typed))
    safe = re.sub(r"[^\w.,=+-]+", "-", re.sub(r"[^=,\[]*/", "", spelt)).strip("-.")
    slug = safe.encode()[:LONGEST_SUFFIX].decode(errors="ignore").replace("=", "-")
    return slug if slug == spelt.replace("=", "-") else f"{slug}-{digest(spelt)[:8]}"
