"""`ablatory report`."""

from argparse import ArgumentParser, Namespace

import ablatory
from ablatory.cli.console import print_result
from ablatory.cli.flags import add_read_flag, parse_systems
from ablatory.cli.study import show_table
from ablatory.cli.sweep import show_sweep


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="+",
        metavar="WORD",
        help="reports, runs or `all` runs, FILE.csv or wandb:ENTITY/PROJECT, and report.KEY=VALUE",
    )
    rows = "another toolkit's outputs as a row, one file for each seed"
    parser.add_argument(
        "--system", action="append", default=[], metavar="NAME=FILE[,FILE…]", help=rows
    )
    add_read_flag(parser)


def main(arguments: Namespace) -> int:
    options = {"systems": parse_systems(arguments.system), "config_dir": arguments.config_dir}
    result = ablatory.report(*arguments.words, read=arguments.read, **options)
    for each in [result] if arguments.json else result.get("reports", [result]):
        print_result(arguments, each, show_sweep if "trials" in each else show_table)
    return 0
