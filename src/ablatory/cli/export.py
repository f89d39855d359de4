"""`ablatory export`."""

from argparse import ArgumentParser, Namespace

import ablatory
from ablatory.cli.console import print_line, print_result


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="an id, a unique prefix of it, or its folder")
    parser.add_argument("--to", default="ctranslate2", help="the format; only ctranslate2")
    parser.add_argument("--output", required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--compute-type", default="float32", metavar="TYPE", help="float32 or int8")


def main(arguments: Namespace) -> int:
    result = ablatory.export(arguments.run, arguments.output, arguments.to, arguments.compute_type)
    print_result(arguments, result, lambda x: print_line(f"{x['output']}: {', '.join(x['files'])}"))
    return 0
