"""`ablatory compare`."""

from argparse import ArgumentParser, Namespace

import ablatory
from ablatory.cli.console import print_result
from ablatory.cli.study import show_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="+",
        metavar="WORD",
        help="runs, then overrides of `search` or `launcher`, or trainer=cpu",
    )
    parser.add_argument("--name", help="of the report's folder")


def main(arguments: Namespace) -> int:
    options = {"config_dir": arguments.config_dir, "name": arguments.name}
    print_result(arguments, ablatory.compare(*arguments.words, **options), show_table)
    return 0
