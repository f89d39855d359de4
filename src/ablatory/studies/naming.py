"""How a study and its overrides are spelt in a report: in any folder, on any machine."""

import re
from collections.abc import Iterable

from ablatory.config.overrides import Override, spell
from ablatory.config.schema import SHARED_GROUPS, Config
from ablatory.files import Json, digest
from ablatory.reports.paths import relative

UNTOLD = ("study.reuse", "sweep.reuse", "report.examples", "sweep.storage")
"""Keys left out of a report's command: they change no result, and one may hold a password."""
SAME_TABLE = re.compile(
    r"seed|study\.(seeds|half_width|max_seeds|metric|margin)|metrics"
    r"|report\.(columns|settings|digits|latex)(\..*)?"
)
LONGEST_SUFFIX = 100

Choices = list[Override]
"""The values listed for one key."""


def is_shared(key: str) -> bool:
    return key.split(".")[0] in SHARED_GROUPS


def portable(override: Override) -> Override:
    return Override(override.key, relative(override.value), override.prefix)


def portable_config(config: Config) -> Json:
    """Return the config as a report keeps it, with nothing of this machine or account."""
    return {key: relative(value) for key, value in config.written().items() if not is_shared(key)}


def listing(choices: Choices) -> str:
    first, *others = map(portable, choices)
    return ",".join([str(first), *(spell(other.value) for other in others)])


def telling(typed: Iterable[Choices]) -> list[str]:
    """The typed words that make a table what it is."""
    return list(filter(is_told, map(listing, typed)))


def is_told(word: str) -> bool:
    key = word.partition("=")[0].lstrip("+~")
    return not is_shared(key) and key not in UNTOLD


def is_naming(word: str) -> bool:
    """Say whether a word makes another table, and so belongs in the folder's name."""
    return not SAME_TABLE.fullmatch(word.partition("=")[0].lstrip("+~"))


def reproducing(overrides: Iterable[Override]) -> list[str]:
    """The words that ask for a run again."""
    return [str(portable(each)) for each in overrides if not is_shared(each.key)]


def config_flags(folders: Iterable[str]) -> list[str]:
    return [word for folder in folders for word in ("--config-dir", relative(folder))]


def folder_name(stem: str | None, words: list[str]) -> str:
    """Name a report's folder after the words, with a digest if they do not fit."""
    spelt = "_".join(words)
    safe = re.sub(r"[^\w.,=+-]+", "-", re.sub(r"[^=,\[]*/", "", spelt)).strip("-.")
    suffix = safe.encode()[:LONGEST_SUFFIX].decode(errors="ignore").replace("=", "-")
    if suffix != spelt.replace("=", "-"):
        suffix += f"-{digest(spelt)[:8]}"
    return "--".join(filter(None, [stem, suffix])) or "default"
