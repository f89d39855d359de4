"""The commands and their flags. It imports nothing heavy, so that `--help` is instant."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from ablatory import __version__
from ablatory.errors import InputError, unknown

EXAMPLES = """examples:
  ablatory study quickstart
  ablatory study data=multi30k attention.heads=4,1,8 positions=sinusoidal,none seed=1,2,3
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
    parser = _command_parser(command)
    # Flags may stand between overrides, which argparse's subcommands do not allow.
    arguments, strays = parser.parse_known_intermixed_args(
        rest, argparse.Namespace(command=command)
    )
    if strays and strays[0].startswith("-"):
        raise unknown("option", strays[0].split("=")[0], parser._option_string_actions)
    if strays:
        parser.error(f"unexpected '{strays[0]}'")
    return arguments


def _overview() -> Parser:
    parser = Parser(
        prog="ablatory",
        description="Ablation studies for sequence-to-sequence models, from question to table.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"ablatory {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in SUMMARIES.items():
        commands.add_parser(name, help=summary)
    return parser


def _command_parser(command: str) -> Parser:
    parser = Parser(prog=f"ablatory {command}", description=SUMMARIES[command], allow_abbrev=False)
    add = parser.add_argument
    if command == "train":
        add("words", nargs="*", metavar="OVERRIDE", help="KEY=VALUE, in Hydra's grammar")
        add("-m", "--multirun", action="store_true", help="the same as `study`")
        add("--weights", action="store_true", help="train again if the weights were removed")
    elif command == "data":
        add("words", nargs="*", metavar="OVERRIDE", help="such as data=files data.train=FILE")
    elif command == "check":
        add("words", nargs="*", metavar="OVERRIDE", help="the components, such as decoder=mine")
    elif command == "doctor":
        add("words", nargs="*", metavar="OVERRIDE", help="the run's, such as launcher=slurm")
        add("--connect", action="store_true", help="also ask Slurm's controller and W&B's server")
    elif command == "study":
        add("words", nargs="*", metavar="WORD", help="a study's name or file, then KEY=VALUE[,…]")
    elif command == "sweep":
        add("words", nargs="+", metavar="WORD", help="a sweep's name or file, then KEY=VALUE")
    elif command == "compare":
        add(
            "words",
            nargs="+",
            metavar="WORD",
            help="runs, then overrides of `search` or `launcher`, or trainer=cpu",
        )
        add("--name", help="of the report's folder")
    elif command == "report":
        what = "reports by name or folder, runs or `all` of them, and report.KEY=VALUE"
        add("words", nargs="+", metavar="WORD", help=what)
        rows = "another toolkit's outputs as a row, one file for each seed"
        add("--system", action="append", default=[], metavar="NAME=FILE[,FILE…]", help=rows)
    elif command == "generate":
        add("run", metavar="RUN", help="an id, a unique prefix of it, or the run's folder")
        add(
            "words", nargs="*", metavar="OVERRIDE", help="of `search` or `launcher`, or trainer=cpu"
        )
        add("--input", metavar="FILE", help="read this instead of standard input")
    elif command == "inspect":
        _add_inspect_flags(parser)
    elif command == "score":
        _add_score_flags(parser)
    else:
        actions = "nothing, show RUN, diff RUN RUN, logs RUN, cancel RUN|all, trust RUN, or prune"
        add("words", nargs="*", metavar="WORD", help=actions)
        add("--dry-run", action="store_true", help="list what prune, cancel or trust would act on")
        add("--weights", action="store_true", help="prune finished runs' weights too")
        add("--unfinished", action="store_true", help="prune work that could be resumed too")
        add("-y", "--yes", action="store_true", help="prune without asking")

    if command in ("train", "study", "sweep"):
        add("--dry-run", action="store_true", help="list the steps to run and to reuse")
        add("--fresh", action="store_true", help="remake steps that other code or libraries made")
        add("-c", "--cfg", choices=["job"], help="print the config, and run nothing")
        add("--resolve", action="store_true", help=argparse.SUPPRESS)  # Hydra's; always the case
    if command != "runs":
        where = "a folder of config groups, searched first"
        add("-cd", "--config-dir", action="append", default=[], metavar="DIR", help=where)
    if command in ("generate", "score", "report"):
        how = "a setting of `data` for reading files, such as encoding=cp1252"
        add("--read", action="append", default=[], metavar="KEY=VALUE", help=how)
    add("--json", action="store_true", help="print one JSON document")
    return parser


def _add_inspect_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="an id, a unique prefix of it, or the run's folder")
    add("words", nargs="*", metavar="OVERRIDE", help="of `search` or `launcher`, or trainer=cpu")
    add("--text", metavar="SENTENCE", help="your own input")
    add("--line", type=int, metavar="N", help="a line of the test set; by default the first")
    add("--heads", action="store_true", help="mask each head, rank them, and prune in that order")
    add("--sentences", type=int, metavar="N", help="with --heads, use at most N of each split")
    add("--name", help="of the folder in reports/")


def _add_score_flags(parser: Parser) -> None:
    add = parser.add_argument
    settings = "a metric's, such as metrics.rouge1.stem=true, or report.examples=N"
    add("words", nargs="*", metavar="SETTING", help=settings)
    add("--src", metavar="FILE", help="the sources, for examples, lengths and metrics of your own")
    add("--ref", action="append", required=True, metavar="FILE", help="repeat for more references")
    add(
        "--system",
        action="extend",
        nargs="+",
        required=True,
        metavar="NAME=FILE[,FILE…]",
        help="one file for each seed; the first system is the baseline",
    )
    add(
        "--metric",
        action="extend",
        nargs="+",
        help="bleu and chrf, or else chrf++, ter, rouge1, rouge2, rougeL, rougeLsum, or your own",
    )
    add("--lang", help="the references' language, which chooses the BLEU tokenizer")
    add("--tokenize", help="a BLEU tokenizer of sacrebleu's; `none` for tokenised text")
    add("--name", help="of the report's folder")
