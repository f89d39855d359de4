"""Finds the command's module, and parses its words. It imports no other, so `--help` is instant."""

import argparse
from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple, NoReturn

from ablatory import __version__
from ablatory.errors import InputError, unknown


class Command(NamedTuple):
    summary: str
    example: str
    """The words after its name."""


COMMANDS = {
    "study": Command(
        "run rows by seeds, and write the ablation table",
        "data=multi30k attention.heads=4,1,8 seed=1,2,3",
    ),
    "train": Command("make one run, and score it", "data=multi30k preset=fast search=beam"),
    "sweep": Command(
        "search for settings with Optuna, and write the report",
        "'optim.lr=tag(log, interval(1e-4, 1e-2))' sweep.trials=20",
    ),
    "report": Command("make a report again, or one of results that exist", "results.csv"),
    "compare": Command("set quality against decoding speed", "RUN search=greedy,beam"),
    "generate": Command("translate lines with a trained run", "RUN search=beam --input test.en"),
    "export": Command("write a trained run as a model of CTranslate2", "RUN --output model"),
    "inspect": Command("show a run's attention, or rank its heads", "RUN --line 1"),
    "score": Command(
        "make the same table from any toolkit's output files",
        "--ref test.de --system old=a1,a2,a3 --system new=b1,b2,b3",
    ),
    "data": Command("show how a corpus is read", "data=files data.train=corpus.tsv"),
    "check": Command("test components against the contract", "positions=mine"),
    "doctor": Command("say what a run would use here, and what is wrong", "launcher=slurm"),
    "runs": Command("list, show, compare, cancel or prune the store's runs", "show RUN"),
    "completion": Command("print the line that makes bash complete words", ">> ~/.bashrc"),
}
WITHOUT_CONFIG = ("runs", "export", "completion")
FIRST_STEPS = """to begin:
  ablatory study quickstart
  ablatory study --function train.main hidden=64,256 seed=1,2,3
  ablatory train --cfg job        (every key, with its value)
  ablatory COMMAND --help
"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def parse(words: Sequence[str]) -> argparse.Namespace:
    command, *rest = words or ["--help"]
    if command not in COMMANDS:
        if command in ("-h", "--help", "--version"):
            _overview().parse_args([command])
        raise unknown("command", command, COMMANDS)
    parser = parser_of(command)
    # Flags may stand between overrides, which argparse's subcommands do not allow.
    arguments, strays = parser.parse_known_intermixed_args(rest)
    if strays and strays[0].startswith("-"):
        raise unknown("option", strays[0].split("=")[0], parser._option_string_actions)
    if strays:
        parser.error(f"unexpected '{strays[0]}'")
    return arguments


def parser_of(command: str) -> Parser:
    module, (summary, example) = import_module(f"ablatory.cli.{command}"), COMMANDS[command]
    parser = Parser(
        prog=f"ablatory {command}",
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=f"example:\n  ablatory {command} {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(main=module.main)
    module.add_arguments(parser)
    if command not in WITHOUT_CONFIG:
        where = "a folder of config groups, searched first"
        parser.add_argument(
            "-cd", "--config-dir", action="append", default=[], metavar="DIR", help=where
        )
    if command != "completion":
        parser.add_argument("--json", action="store_true", help="print one JSON document")
    return parser


def _overview() -> Parser:
    parser = Parser(
        prog="ablatory",
        description="Ablation studies, from question to table.",
        epilog=FIRST_STEPS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"ablatory {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (summary, _) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
