"""Finds the command's module, and parses its words. It imports no other, so `--help` is instant."""

import argparse
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from ablatory import __version__
from ablatory.errors import InputError, unknown

EXAMPLES = """examples:
  ablatory study quickstart
  ablatory study data=multi30k attention.heads=4,1,8 positions=sinusoidal,none seed=1,2,3
  ablatory study --function train.main hidden=64,256 seed=1,2,3
  ablatory sweep lr_dropout sweep.trials=40
  ablatory train data=multi30k search=beam
  ablatory train --cfg job        (every key, with its value)
"""
SUMMARIES = {
    "train": "make one run, and score it",
    "study": "run rows by seeds, and write the ablation table",
    "sweep": "search for settings with Optuna, and write the report",
    "compare": "set quality against decoding speed, timed side by side",
    "report": "render reports again, or make one from reports, runs and output files",
    "generate": "translate lines with a trained run",
    "export": "write a trained run as a model of CTranslate2",
    "inspect": "show a run's attention on a sentence, or rank and prune its heads",
    "score": "make the same table from any toolkit's output files",
    "data": "show how a corpus is read, before anything trains",
    "check": "test components against the contract that the packaged ones pass",
    "doctor": "say what a run would use on this machine, and what is wrong",
    "runs": "list, show, compare, cancel or prune the store's runs",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def parse(words: Sequence[str]) -> argparse.Namespace:
    command, *rest = words or ["--help"]
    if command not in SUMMARIES:
        if command in ("-h", "--help", "--version"):
            _overview().parse_args([command])
        raise unknown("command", command, SUMMARIES)
    module = import_module(f"ablatory.cli.{command}")
    parser = Parser(prog=f"ablatory {command}", description=SUMMARIES[command], allow_abbrev=False)
    module.add_arguments(parser)
    if command not in ("runs", "export"):
        where = "a folder of config groups, searched first"
        parser.add_argument(
            "-cd", "--config-dir", action="append", default=[], metavar="DIR", help=where
        )
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    # Flags may stand between overrides, which argparse's subcommands do not allow.
    arguments, strays = parser.parse_known_intermixed_args(
        rest, argparse.Namespace(main=module.main)
    )
    if strays and strays[0].startswith("-"):
        raise unknown("option", strays[0].split("=")[0], parser._option_string_actions)
    if strays:
        parser.error(f"unexpected '{strays[0]}'")
    return arguments


def _overview() -> Parser:
    parser = Parser(
        prog="ablatory",
        description="Ablation studies, from question to table.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"ablatory {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in SUMMARIES.items():
        commands.add_parser(name, help=summary)
    return parser
