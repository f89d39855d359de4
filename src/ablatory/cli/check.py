"""`ablatory check`."""

import textwrap
from argparse import ArgumentParser, Namespace

import ablatory
from ablatory.cli.console import print_line, print_result
from ablatory.files import Json


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="*", metavar="OVERRIDE", help="the components, such as decoder=mine"
    )


def main(arguments: Namespace) -> int:
    result = ablatory.check(*arguments.words, config_dir=arguments.config_dir)
    print_result(arguments, result, show_checks)
    return int(not result["passed"])


def show_checks(result: Json) -> None:
    for each in result["checks"]:
        print_line(
            f"{'ok' if each['passed'] else 'FAILED'}: {each['name']}",
            "" if each["passed"] else "red",
        )
        if each["error"]:
            print_line(textwrap.indent(each["error"].strip(), "    "))
