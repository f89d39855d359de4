"""A command's words, and how a run's values become its arguments. No shell reads either."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from typing import Any

from ablatory.config.overrides import spell
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.recipes.script.options import Option

ALL = "{overrides}"
PLACEHOLDER = re.compile(r"\{(\{[^{}]*\})\}|(?<!\$)\{([^\W\d][\w./-]*)\}")
"""`{key}`, or `{{text}}` for text in braces."""
SHELLS_OWN = re.compile(r"\|\|?|&&?|;|<|\d?>>?(&\d|/\S+)?")


def split_command(command: str) -> list[str]:
    try:
        words = [os.path.expanduser(word) for word in shlex.split(command)]
    except ValueError as error:
        raise InputError(f"--script {command}: {str(error).lower()}") from None
    if not words:
        raise InputError('--script needs a command, such as "python train.py"')
    for word in filter(SHELLS_OWN.fullmatch, shlex.split(command, posix=False)):
        raise InputError(f"--script runs no shell, so {word} has no meaning; put it in a file")
    if any(ALL in word.replace(f"{{{ALL}}}", "") and word != ALL for word in words):
        raise InputError(f"--script: {ALL} must be a word of its own")
    if re.match(r"\w+=", words[0]):
        raise InputError(f'--script runs no shell; to set a variable, write "env {command}"')
    if not (placeholders(words[:1]) or shutil.which(words[0])):
        is_file = os.path.isfile(words[0])
        remedy = f', as in "python {words[0]}"' if is_file else ""
        fault = "cannot be run by itself; name its interpreter" if is_file else "is not found"
        raise InputError(f"--script: the program {words[0]} {fault}{remedy}")
    return words


def placeholders(words: Sequence[str]) -> set[str]:
    return {found[2] for word in words for found in PLACEHOLDER.finditer(word) if found[2]}


def arguments(words: Sequence[str], values: Json, passed: Json, how: Json) -> list[str]:
    """Return the command with `values` in its placeholders, and with all that is `passed`.

    `how` has the `options` and Hydra `prefixes` of the keys, and whether the program is `hydra`'s.
    """
    written = spell if how.get("hydra") else as_text
    prefixes, options = how.get("prefixes", {}), how.get("options", {})

    def override(key: str, value: Any) -> str:
        prefix = prefixes.get(key, "")
        return f"~{key}" if prefix == "~" else f"{prefix}{key}={written(value)}"

    found = []
    for word in words:
        if word == ALL:
            found += [override(key, value) for key, value in passed.items()]
        else:
            found.append(PLACEHOLDER.sub(lambda x: x[1] or as_text(values[x[2]]), word))
    if placeholders(words):
        return found
    for key, value in passed.items():
        if how.get("hydra"):
            found.append(override(key, value))
        else:
            found += _flag(key, Option(**options.get(key, {"flag": f"--{key}"})), value)
    return found


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else spell(value)


def _flag(key: str, option: Option, value: Any) -> Iterator[str]:
    if option.is_switch:
        if not isinstance(value, int) or value not in (0, 1):
            raise InputError(f"{option.flag} takes no value, so {key} should be true or false")
        if value:
            yield option.flag
        elif option.opposite:
            yield option.opposite
    elif option.is_bool:
        is_false = as_text(value).lower() in ("false", "0", "no", "null", "")
        yield f"{option.flag}={'' if is_false else 'true'}"  # to `type=bool`, any text is true
    elif option.takes_list and isinstance(value, list):
        yield from (option.flag, *map(as_text, value))
    elif value is not None or not option.is_none:
        yield f"{option.flag}={as_text(value)}"
