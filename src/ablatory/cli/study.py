"""`ablatory study`, and how a table is shown."""

from argparse import ArgumentParser, Namespace

import ablatory
from ablatory.analysis.documents import Summary
from ablatory.cli.console import (
    print_line,
    print_result,
    print_table,
    print_warnings,
    show_plan,
    show_yaml,
)
from ablatory.cli.flags import add_run_flags, recipe_flags, run_flags
from ablatory.files import Json
from ablatory.reports import tables


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="*", metavar="WORD", help="a study's name or file, then KEY=VALUE[,…]"
    )
    add_run_flags(parser)


def main(arguments: Namespace) -> int:
    if arguments.cfg:
        from ablatory.commands.study import row_configs

        print_result(arguments, row_configs(*arguments.words, **recipe_flags(arguments)), _yamls)
        return 0
    result = ablatory.study(*arguments.words, **run_flags(arguments))
    print_result(arguments, result, show_plan if arguments.dry_run else show_table)
    return int(any(row.get("failed") for row in result["rows"]))


def show_table(report: Summary) -> None:
    print_line(report["question"] or report["name"], "bold")
    for answer in report["answers"]:
        print_line(": ".join(filter(None, [answer["column"], answer["text"]])))
    overview = tables.overview(report)
    print_table(overview, numbers=range(1, len(overview[0]) - (overview[0][-1] == tables.TUNED)))
    print_line(tables.legend(report), "dim")
    if tables.timed(report):
        print_table(tables.speed(report))
        print_line(tables.speed_legend(report), "dim")
    for signature in tables.signatures(report, report["signatures"]):
        print_line(signature, "dim")
    print_warnings(report["warnings"])
    print_line(f"Report: {report['report']}/report.md, with report.html and table.tex beside it")


def _yamls(configs: Json) -> None:
    for label, config in configs.items():
        print(f"--- # {' '.join(label.split())}")
        show_yaml(config)
