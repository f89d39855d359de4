"""`ablatory data`, and how a corpus is shown."""

import re
from argparse import ArgumentParser, Namespace

import ablatory
from ablatory.analysis.cells import NOTHING
from ablatory.cli.console import print_line, print_result, print_table, print_warnings
from ablatory.files import Json

SHOWN_PAIRS, SHOWN_CHARACTERS = 3, 150


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="*", metavar="OVERRIDE", help="such as data=files data.train=FILE"
    )


def main(arguments: Namespace) -> int:

    print_result(arguments, ablatory.data(*arguments.words, config_dir=arguments.config_dir), show)
    return 0


def show(found: Json) -> None:
    for name, split in found["splits"].items():
        print_line(f"{name}: {_printable(split['name'])}", "bold")
        for file in split["files"]:
            named = f"{file['file']}: " * (len(split["files"]) > 1)
            print_line(_printable(f"  {named}{_how(file)}"), "dim")
        for source, target in split["first"][:SHOWN_PAIRS]:
            print_line(f"    {_shortened(source)}\n  → {_shortened(target)}")
    header = [
        "Split",
        "Pairs",
        "References",
        "Source words",
        "Target words",
        "Duplicates",
        "Dropped",
    ]
    print_table(
        [header, *(_counts(*each) for each in found["splits"].items())], numbers=range(1, 6)
    )
    print_line("Words are the median, and the range. A duplicate repeats an earlier pair.", "dim")
    print_line(
        "Shared sources: " + ", ".join(f"{n} of {x}" for x, n in found["overlap"].items()) + "."
    )
    tokenizer = found["tokenizer"]
    size = f", up to {tokenizer['vocab_size']:,} tokens" if tokenizer["vocab_size"] else ""
    bleu = f" BLEU's tokenizer: {found['bleu_tokenizer']}." if found["bleu_tokenizer"] else ""
    print_line(f"Vocabulary: {tokenizer['kind']}{size}.{bleu}")
    print_warnings(found["warnings"])


def _how(file: Json) -> str:
    parts = [file["format"], file.get("encoding")]
    if file.get("separator"):
        parts += [f"split at each {file['separator']}", "quoted" if file["quoting"] else "unquoted"]
    if "header" in file:
        parts.append(f"header in row {file['header']}" if file["header"] else "no header")
    parts += [
        f"{role} from column {' and '.join(x)}" for role, x in (file["columns"] or {}).items()
    ]
    return ", ".join(filter(None, parts))


def _counts(name: str, split: Json) -> list[str]:
    words = [
        f"{x['median']:g} ({x['min']}–{x['max']})" if split["pairs"] else NOTHING
        for x in split["words"].values()
    ]
    dropped = [f"{count:,} {why.replace('_', ' ')}" for why, count in split["dropped"].items()]
    numbers = [f"{split['pairs']:,}", str(split["references"]), *words]
    return [name, *numbers, f"{split['duplicates']['pairs']:,}", ", ".join(dropped) or NOTHING]


def _shortened(text: str) -> str:
    return _printable(text[:SHOWN_CHARACTERS] + "…" * (len(text) > SHOWN_CHARACTERS))


def _printable(text: str) -> str:
    """A control character in a corpus must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)
