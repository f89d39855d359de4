"""What is typed beats a study file, also where the two speak of one setting by different keys."""

from typing import Any

from ablatory.config.compose import Composer
from ablatory.config.overrides import Override
from ablatory.config.tree import flatten


def settle(
    in_file: list[Override], typed: list[Override], composer: Composer[Any]
) -> list[Override]:
    """One list, without the file's values that a typed choice or limit replaces.

    A typed `model=base` replaces the file's `model.width`, since the two models differ in it. A
    typed `trainer=cpu` leaves the file's `trainer.max_epochs` alone.
    """
    limits = composer.limits
    replaced = set(limits) if any(x.key in limits and x.value for x in typed) else set()
    choices = list(filter(composer.is_choice, [*in_file, *typed]))
    for choice in (x for x in typed if composer.is_choice(x) and _speaks_of(in_file, x.key)):
        others = [each for each in choices if each is not choice]
        before, after = (flatten(composer.groups(each)) for each in (others, choices))
        replaced |= {
            key
            for key, value in before.items()
            if key.split(".")[0] == choice.key and (key not in after or after[key] != value)
        }
    return _latest([*(x for x in in_file if x.key not in replaced), *typed])


def _speaks_of(overrides: list[Override], group: str) -> bool:
    return any(each.group == group and each.key != group for each in overrides)


def _latest(overrides: list[Override]) -> list[Override]:
    """Without those that a later one of the same key undoes."""
    kept: dict[tuple[str, str], Override] = {}
    for override in overrides:
        kept.pop((override.prefix, override.key), None)
        kept[override.prefix, override.key] = override
    return list(kept.values())
