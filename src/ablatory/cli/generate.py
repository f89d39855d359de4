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
    parser.add_argument(
        "--nbest", type=int, metavar="N", help="print up to N candidates: line, score and text"
    )
    add_read_flag(parser)


def main(arguments: Namespace) -> int:
    from ablatory.commands.generate import LINES_AT_ONCE, sources_in, stream

    file = arguments.input or "-"
    lines = sources_in(file, arguments.run, arguments.read)
    at_once = 1 if file == "-" and sys.stdin.isatty() else LINES_AT_ONCE
    asked = arguments.run, arguments.words, lines, arguments.config_dir
    outputs = stream(*asked, at_once, arguments.nbest)
    if arguments.json:
        print(json.dumps({"format": 1, "outputs": list(outputs)}))
        return 0
    for number, output in enumerate(outputs, 1):
        listed = (f"{number}\t{x['score']:.4f}\t{x['text']}" for x in output)
        for line in listed if arguments.nbest else [output]:
            sys.stdout.buffer.write(f"{line}\n".encode())
        sys.stdout.buffer.flush()
    return 0
