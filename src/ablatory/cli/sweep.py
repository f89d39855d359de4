"""`ablatory sweep`, and how its trials are shown."""

from argparse import ArgumentParser, Namespace

import ablatory
from ablatory.analysis.documents import SweepSummary
from ablatory.cli.console import (
    print_line,
    print_result,
    print_table,
    print_warnings,
    show_plan,
    show_yaml,
)
from ablatory.cli.flags import add_run_flags, recipe_flags, run_flags


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="+", metavar="WORD", help="a sweep's name or file, then KEY=VALUE"
    )
    add_run_flags(parser)


def main(arguments: Namespace) -> int:
    """Run the sweep. An impossible combination is no run, and so no failure."""
    if arguments.cfg:
        from ablatory.commands.sweep import trial_config

        print_result(
            arguments, trial_config(*arguments.words, **recipe_flags(arguments)), show_yaml
        )
        return 0
    result = ablatory.sweep(*arguments.words, **run_flags(arguments))
    print_result(arguments, result, show_plan if arguments.dry_run else show_sweep)
    if arguments.dry_run:
        return 0
    failed = any(trial["state"] == "fail" and trial["run"] for trial in result["trials"])
    unconfirmed = (result["confirmed"] or {}).get("failed")
    return int(bool(failed or unconfirmed or result["stopped"] or not result["best"]))


def show_sweep(report: SweepSummary) -> None:
    from ablatory.reports.sweep import page

    print_line(report["question"] or report["name"], "bold")
    print_line(page.summary(report))
    if report["best"]:
        print_table(page.trial_table(report, page.leaders(report, 5), states=False))
        print_line(f"Best: {report['best']['command']}")
    if report["confirmed"]:
        print_line(page.confirmation(report))
    print_warnings(report["warnings"])
    print_line(f"Report: {report['report']}/report.md")
