"""`ablatory completion`."""

import os
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import suppress

from ablatory.cli.parser import COMMANDS, WITHOUT_CONFIG, parser_of
from ablatory.errors import InputError

SCRIPT = "complete -o default -o nospace -C 'ablatory completion --next #' ablatory"
"""Bash appends the words that it has split, and the # drops them."""
TAKE_A_RUN = ("compare", "generate", "export", "inspect", "runs")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--next", action="store_true", help=SUPPRESS)


def main(arguments: Namespace) -> int:
    if not arguments.next:
        print(SCRIPT)
        return 0
    line = os.environ.get("COMP_LINE", "")
    *before, word = line[: int(os.environ.get("COMP_POINT", len(line)))].split(" ")
    with suppress(InputError):
        for found in sorted({x for x in _candidates(before[1:], word) if x.startswith(word)}):
            # Bash takes what follows an equals sign for a word of its own.
            print(found.partition("=")[2] if "=" in word else found)
    return 0


def _candidates(before: list[str], word: str) -> Iterator[str]:
    """Yield whole words. One that is finished ends with a space."""
    command, *rest = list(filter(None, before)) or [""]
    if command not in COMMANDS:
        yield from (f"{name} " for name in COMMANDS)
    elif word.startswith("-"):
        yield from (f"{flag} " for flag in parser_of(command)._option_string_actions)
    elif command in TAKE_A_RUN and word.startswith("r"):
        from ablatory.engine.store import Store

        yield from (f"{file.parent.name} " for file in Store().home.glob("r*/run.json"))
    elif command not in (*WITHOUT_CONFIG, "report", "score"):
        from ablatory.studies.request_file import FOLDERS, files_of

        if command in FOLDERS and not rest:
            yield from (f"{name} " for name in files_of(command))
        yield from _overrides(rest, word)


def _overrides(before: list[str], word: str) -> Iterator[str]:
    from ablatory.config.overrides import parse_choices
    from ablatory.config.tree import flatten
    from ablatory.recipes.seq2seq.composer import Seq2SeqComposer

    composer, (key, equals, values) = Seq2SeqComposer(), word.partition("=")
    if equals:
        listed = "".join(values.rpartition(",")[:2])
        yield from (f"{key}={listed}{option}" for option in composer.options(key))
        return
    typed = [parse_choices(each)[0] for each in before if "=" in each]
    tree = composer.groups(composer.choices(typed))
    yield from (f"{name}=" for name in (*tree, "preset", *flatten(tree)) if "_target_" not in name)
