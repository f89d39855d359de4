"""`ablatory study`, and how a table is shown."""

from argparse import ArgumentParser, Namespace

import ablatory
from ablatory.analysis.documents import SCREENING, Summary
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
from ablatory.reports import legends, tables
from ablatory.reports.main_table import TUNED, overview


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
    print_result(arguments, result, _show_design if arguments.dry_run else show_table)
    return int(any(row.get("failed") for row in result["rows"]))


def show_table(report: Summary) -> None:
    print_line(report["question"] or report["name"], "bold")
    print_line(report["answer"])
    for each in report["answers"]:  # the table marks these, but cannot give their reasons
        if "no verdict" in each["text"] and each["verdict"] != "one seed":
            print_line(": ".join(filter(None, [each["column"], each["text"]])))
    if report["design"] == SCREENING and report["main_effects"]:
        print_table(tables.main_effects(report), numbers=[2, 3])
        print_line(legends.the_test(report), "dim")
    grid = overview(report)
    print_table(grid, numbers=range(1, len(grid[0]) - (grid[0][-1] == TUNED)))
    print_line(legends.legend(report), "dim")
    if report["contrasts"]:
        print_table(tables.contrasts(report), numbers=[2, 3])
    if tables.timed(report):
        print_table(tables.speed(report))
        print_line(legends.speed_legend(report), "dim")
    for signature in legends.signatures(report, report["signatures"]):
        print_line(signature, "dim")
    print_warnings(report["warnings"])
    print_line(f"Report: {report['report']}/report.md, with report.html and table.tex beside it")


def _show_design(preview: Json) -> None:
    grid = [["Row", "Runs", "Parameters", "Matched by"]]
    for row in preview["rows"]:
        count = f"{row['parameters']:,}" if row["parameters"] else ""
        grid.append([row["label"], str(len(row["runs"])), count, row["matched"] or ""])
    filled = [column for column in zip(*grid, strict=True) if any(column[1:])]
    print_table(list(map(list, zip(*filled, strict=True))), numbers=[1, 2])
    show_plan(preview)


def _yamls(configs: Json) -> None:
    for label, config in configs.items():
        print(f"--- # {' '.join(label.split())}")
        show_yaml(config)
