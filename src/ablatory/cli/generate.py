"""`ablatory generate`."""

import json
import sys
from argparse import ArgumentParser, Namespace

from ablatory.cli.flags import add_read_flag


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run", metavar="RUN", help="an id, a unique prefix of it, or the run's folder"
    )
    parser.add_argument(
        "words", nargs="*", metavar="OVERRIDE", help="of `search` or `launcher`, or trainer=cpu"
    )
    parser.add_argument("--input", metavar="FILE", help="read this instead of standard input")
    add_read_flag(parser)


def main(arguments: Namespace) -> int:
    from ablatory.commands.generate import LINES_AT_ONCE, sources_in, stream

    file = arguments.input or "-"
    lines = sources_in(file, arguments.run, arguments.read)
    at_once = 1 if file == "-" and sys.stdin.isatty() else LINES_AT_ONCE
    outputs = stream(arguments.run, arguments.words, lines, arguments.config_dir, at_once)
    if arguments.json:
        print(json.dumps({"format": 1, "outputs": list(outputs)}))
        return 0
    for output in outputs:
        sys.stdout.buffer.write(f"{output}\n".encode())
        sys.stdout.buffer.flush()
    return 0
