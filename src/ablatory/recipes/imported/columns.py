"""Tells a table's settings from its metrics, by what the user typed and by their values."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ablatory.errors import InputError, unknown
from ablatory.notices import warn
from ablatory.recipes.imported.records import (
    Record,
    Value,
    sounds_like_a_metric,
    spelt_as_in,
    text_of,
    words_of,
)

REMEDY = "list the settings as report.settings=[KEY,…], and name a metric as report.metric=KEY"


@dataclass(frozen=True)
class Columns:
    settings: list[str]
    """The columns in which the rows differ."""
    metrics: list[str]


def sort_columns(
    records: Sequence[Record], source: str, typed: Sequence[str] | None, known: Collection[str]
) -> Columns:
    """Sort the columns of finished runs. Those that are `known` are metrics."""
    names = list(dict.fromkeys(name for each in records for name in each.values))
    labels = [name for name in names if words_of(name) == ["row"]]
    if typed is not None:
        settings = [spelt_as_in(name, names) for name in typed]
        for name in set(settings) - set(names):
            raise unknown(f"column of {source}", name, names)
    else:
        varied = [x for x in names if x not in known and len(_distinct(records, [x])) > 1]
        settings = labels or _settings(records, varied, source)
    _refuse_repeats(records, settings, source)

    rows, metrics = len(_distinct(records, settings)), []
    for name in (name for name in names if name not in settings):
        is_named = name in known or sounds_like_a_metric(name)
        follows_rows = len(_distinct(records, [*settings, name])) == rows < len(records)
        if _holds_numbers(records, name, source, is_named) and (is_named or not follows_rows):
            metrics.append(name)
        elif follows_rows and not (labels or typed) and len(_distinct(records, [name])) > 1:
            settings.append(name)
        elif is_named and not follows_rows:
            _warn_of_text(records, name, source)
    for name in settings:
        _warn_of_twins(records, name, source)
    if not metrics:
        raise InputError(f"{source} has no column of scores; name one as report.metric=KEY")
    return Columns([name for name in names if name in settings], metrics)


def _settings(records: Sequence[Record], names: list[str], source: str) -> list[str]:
    """Take columns until no two records have the same settings, seed and example.

    A setting's values come again with other seeds, as a score's and a run's name seldom do.
    """
    is_single = len({(each.seed, each.example) for each in records}) == 1
    fitting = [name for name in names if is_single or _recurs(records, name)]
    chosen: list[str] = []

    def told_apart(more: Sequence[str]) -> int:
        return len({_key(each, [*chosen, *more]) for each in records})

    def merit(name: str) -> tuple[bool, bool, int]:
        return not sounds_like_a_metric(name), _is_balanced(records, name), told_apart([name])

    while helping := [name for name in fitting if told_apart([name]) > told_apart([])]:
        best = max(helping, key=merit)
        if not any(merit(best)[:2]) or (is_single and not merit(best)[0]):
            break
        chosen.append(best)

    # Rows with seeds of their own need no column to tell them apart, and yet have one.
    rows = len(_distinct(records, chosen))
    left = [
        name
        for name in fitting
        if not sounds_like_a_metric(name)
        and len(_distinct(records, [*chosen, name])) > rows
        and _has_seeds_of_its_own(records, chosen, name)
    ]
    if left and (chosen or len(_distinct(records, left)) > len(_distinct(records, left[:1]))):
        raise InputError(f"{source}: {left[0]} may be a setting or not; {REMEDY}")
    return chosen or (left[:1] if len(left) < len(names) else [])


def _recurs(records: Sequence[Record], name: str) -> bool:
    if records[0].example is not None:  # a setting's value has each example equally often
        counts = defaultdict[Value, Counter[str | None]](Counter)
        for each in records:
            counts[each.values.get(name)][each.example] += 1
        usual = [Counter(x.values()).most_common(1)[0][1] / len(x) for x in counts.values()]
        return min(usual) > 0.95 and min(map(len, counts.values())) > 1
    seeds = defaultdict[Value, set[int]](set)
    for each in records:
        seeds[each.values.get(name)].add(each.seed)
    return 2 * sum(len(seeds[each.values.get(name)]) > 1 for each in records) > len(records)


def _is_balanced(records: Sequence[Record], name: str) -> bool:
    """Say whether every seed has the same values, as the seeds of a finished study have."""
    counts = defaultdict[int, Counter[Value]](Counter)
    for each in records:
        counts[each.seed][each.values.get(name)] += 1
    first, *others = counts.values()
    return all(each == first for each in others)


def _has_seeds_of_its_own(records: Sequence[Record], chosen: Sequence[str], name: str) -> bool:
    """Say whether the column would part the rows into smaller ones that each have several runs."""
    seeds = defaultdict[tuple[Value, ...], set[int]](set)
    for each in records:
        seeds[tuple(map(each.values.get, [*chosen, name]))].add(each.seed)
    runs = {(each.seed, *map(each.values.get, chosen)) for each in records}
    is_of_runs = sum(map(len, seeds.values())) == len(runs)
    return is_of_runs and 2 * sum(len(x) > 1 for x in seeds.values()) > len(seeds)


def _holds_numbers(records: Sequence[Record], name: str, source: str, is_named: bool) -> bool:
    filled = [each for each in records if each.values.get(name) not in (None, "none")]
    texts = [each for each in filled if isinstance(each.values[name], str)]
    if texts and len(texts) * (1 if is_named else 2) < len(filled):
        cell = texts[0].values[name]
        raise InputError(f"{source}, {texts[0].place}: '{cell}' under {name} is no number")
    return bool(filled) and not texts


def _warn_of_text(records: Sequence[Record], name: str, source: str) -> None:
    if isinstance(cell := records[0].values.get(name), str) and any(map(str.isdigit, cell)):
        warn(f"{source}, {records[0].place}: '{cell}' is no number, so {name} is left out.")


def _warn_of_twins(records: Sequence[Record], name: str, source: str) -> None:
    """Name values that differ only as a slip of typing would, and so make two rows of one."""
    first: dict[str, Record] = {}
    seen: set[str] = set()
    for each in records:
        if isinstance(text := each.values.get(name), str) and text not in seen:
            seen.add(text)
            plain = " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".").split())
            if (twin := first.setdefault(plain, each)) is not each:
                warn(
                    f"{source}: '{text}' in {each.place} and '{twin.values[name]}' in {twin.place} "
                    "make different rows. Spell them alike if they are one."
                )


def _refuse_repeats(records: Sequence[Record], settings: Sequence[str], source: str) -> None:
    seen: dict[tuple[object, ...], Record] = {}
    for each in records:
        if (first := seen.setdefault(_key(each, settings), each)) is not each:
            same = [f"{name}={text_of(each.values.get(name))}" for name in settings]
            same += [f"seed {each.seed}", *([f"example {each.example}"] if each.example else [])]
            raise InputError(
                f"{source}: {first.place} and {each.place} both have {', '.join(same)}; "
                f"remove one, or {REMEDY}"
            )


def _key(record: Record, settings: Sequence[str]) -> tuple[object, ...]:
    return record.seed, record.example, *map(record.values.get, settings)


def _distinct(records: Sequence[Record], names: Sequence[str]) -> set[tuple[Value, ...]]:
    return {tuple(map(each.values.get, names)) for each in records}
