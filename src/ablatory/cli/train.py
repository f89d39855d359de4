"""`ablatory train`, and how a run is shown."""

from argparse import ArgumentParser, Namespace

import ablatory
from ablatory.analysis.cells import brief
from ablatory.cli import study
from ablatory.cli.console import (
    print_line,
    print_result,
    print_table,
    print_warnings,
    show_plan,
    show_yaml,
)
from ablatory.cli.flags import add_run_flags, recipe_flags, run_flags
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.notices import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="*", metavar="OVERRIDE", help="KEY=VALUE, in Hydra's grammar"
    )
    parser.add_argument("-m", "--multirun", action="store_true", help="the same as `study`")
    parser.add_argument(
        "--weights", action="store_true", help="train again if the weights were removed"
    )
    add_run_flags(parser)


def main(arguments: Namespace) -> int:
    if arguments.multirun and arguments.weights:
        raise InputError("--weights is for one run at a time; leave out -m")
    if arguments.multirun:
        return study.main(arguments)
    if arguments.cfg:
        from ablatory.commands.train import run_config

        print_result(arguments, run_config(*arguments.words, **recipe_flags(arguments)), show_yaml)
        return 0
    result = ablatory.train(*arguments.words, **run_flags(arguments), weights=arguments.weights)
    print_result(arguments, result, show_plan if arguments.dry_run else show_run)
    return int(result.get("status") == "failed")


def show_run(described: Json) -> None:
    print_line(f"{described['id']}: {described['status']}", "bold")
    if described["status"] == "done":
        from ablatory.analysis.reporter import reporter_of

        reporter = reporter_of(described["recipe"])
        valid = (name for name, value in described["valid"].items() if value is not None)
        names = list(dict.fromkeys([*described["signatures"], *valid]))
        scores = [
            [split, *(brief(described[split].get(x), x in reporter.in_percent) for x in names)]
            for split in ("valid", "test")
        ]
        print_table([["Split", *map(reporter.title, names)], *scores])
        if (training := described["train"]).get("target_tokens"):
            rate = training["target_tokens"] / training["seconds"]
            total = training["parameters"]
            trained = training.get("trainable_parameters", total)
            size = f"{total:,} parameters" + f", {trained:,} of them trained" * (trained < total)
            print_line(
                f"{size}; {counted(training['updates'], 'update')} in "
                f"{training['seconds']:.0f} s ({rate:,.0f} target tokens/s); "
                f"weights from update {', '.join(map(str, training['checkpoints']))}"
            )
        for name, signature in described["signatures"].items():
            print_line(f"{name}: {signature}", "dim")
        if "checkpoints" in training and not described["has_weights"]:
            print_line(
                "The weights have been removed; the command, with --weights, trains them again."
            )
    print_warnings(described.get("warnings", []))
    print_line(f"Command: {described['command']}")
    for key, title in (("error", "Error"), ("log", "Log"), ("hypotheses", "Test outputs")):
        if described.get(key):
            print_line(f"{title}: {described[key]}")
