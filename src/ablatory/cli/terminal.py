"""Results as a person reads them."""

import textwrap
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ablatory.files import Json
from ablatory.reporting import cells, tables

UNLIMITED = 10_000


def results(report: Json) -> None:
    _say(report["question"] or report["name"], "bold")
    for answer in report["answers"]:
        _say(": ".join(filter(None, [answer["column"], answer["text"]])))
    overview = tables.overview(report)
    _table(overview, numbers=range(1, len(overview[0]) - (overview[0][-1] == tables.TUNED)))
    _say(tables.legend(report), "dim")
    if tables.timed(report):
        _table(tables.speed(report))
        _say(tables.speed_legend(report), "dim")
    for signature in tables.signatures(report, report["signatures"]):
        _say(signature, "dim")
    _warn(report["warnings"])
    _say(f"Report: {report['report']}/report.md, with report.html and table.tex beside it")


def sweep(report: Json) -> None:
    from ablatory.reporting.sweep import cells as sweep_cells  # it brings Hydra's parser

    _say(report["question"] or report["name"], "bold")
    _say(sweep_cells.summary(report))
    if report["best"]:
        _table(sweep_cells.trial_table(report, sweep_cells.leaders(report, 5), states=False))
        _say(f"Best: {report['best']['command']}")
    if report["confirmed"]:
        _say(sweep_cells.confirmation(report))
    _warn(report["warnings"])
    _say(f"Report: {report['report']}/report.md")


def run(described: Json) -> None:
    _say(f"{described['id']}: {described['status']}", "bold")
    if described["status"] == "done":
        names = [*described["signatures"], "loss"]
        scores = [
            [split, *(cells.number(described[split].get(name)) for name in names)]
            for split in ("valid", "test")
        ]
        _table([["Split", *map(cells.title, names)], *scores])
        training = described["train"]
        _say(
            f"{training['parameters']:,} parameters; {training['updates']:,} updates in "
            f"{training['seconds']:.0f} s ({training['target_tokens'] / training['seconds']:,.0f} "
            f"target tokens/s); weights from update {', '.join(map(str, training['checkpoints']))}"
        )
        for name, signature in described["signatures"].items():
            _say(f"{name}: {signature}", "dim")
        if not described["has_weights"]:
            _say("The weights have been removed; the command, with --weights, trains them again.")
    _warn(described.get("warnings", []))
    _say(f"Command: {described['command']}")
    for key, title in (("error", "Error"), ("log", "Log"), ("hypotheses", "Test outputs")):
        if described[key]:
            _say(f"{title}: {described[key]}")


def plan(preview: Json) -> None:
    lines = [
        [x["action"], x["step"], x["for"], _duration(x.get("seconds")), x.get("why", "")]
        for x in preview["plan"]
    ]
    _table([["Action", "Step", "For", "Time", "Why not reused"], *lines], numbers=[3])
    _warn(preview["warnings"])
    _say("{} steps would run, and {} be reused.".format(*map(len, preview["steps"].values())))
    if (estimate := preview["estimate"])["seconds"]:
        unknown = f", and {estimate['unknown']} steps like none of them" * bool(estimate["unknown"])
        _say(
            f"Going by the most alike earlier steps: roughly {_duration(estimate['seconds'])} with "
            f"{estimate['workers']} at a time, and {estimate['bytes'] / 1e6:,.1f} MB{unknown}."
        )
    elif estimate["unknown"]:
        _say("The store has no earlier steps to estimate time and disk from.")


def checks(result: Json) -> None:
    for each in result["checks"]:
        _say(
            f"{'ok' if each['passed'] else 'FAILED'}: {each['name']}",
            "" if each["passed"] else "red",
        )
        if each["error"]:
            _say(textwrap.indent(each["error"].strip(), "    "))


def runs(listing: Json) -> None:
    if not listing["runs"]:
        _say("The store has no runs yet.")
        return
    # Plain lines, which grep can read. Laying out a table would take a millisecond a run.
    lines = [["Run", "Status", "Metric", "Valid", "Test", "Overrides"]]
    for each in listing["runs"]:
        metric = next(iter(each["config"]["metrics"]))
        scores = (cells.number(each[split].get(metric)) for split in ("valid", "test"))
        lines.append([each["id"], each["status"], metric, *scores, " ".join(each["overrides"])])
    print("\n".join("{:17}  {:10}  {:11}  {:>6}  {:>6}  {}".format(*x).rstrip() for x in lines))


def diff(difference: Json) -> None:
    lines = [
        [f"{part}.{key}".removeprefix("config."), *map(_value, pair)]
        for part, pairs in difference.items()
        if part != "runs"
        for key, pair in pairs.items()
    ]
    _table([["Key", *difference["runs"]], *lines])


def logs(found: Json) -> None:
    written = [log for log in found["logs"] if log["text"].strip()]
    for log in written:
        _say(f"{log['step']}: {log['file']}", "bold")
        _say(log["text"].rstrip())
    if not written:
        _say(f"The steps of {found['id']} have printed nothing.")


def cancelled(result: Json) -> None:
    verb = "Would cancel" if result["dry_run"] else "Cancelled"
    _say(f"{verb}: {', '.join(result['cancelled']) or 'nothing, as no step is under way'}.")


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 90:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _value(value: object) -> str:
    return (
        cells.NOTHING if value is None else f"{value:.5g}" if type(value) is float else str(value)
    )


def _warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        _say(f"Warning: {warning}", "yellow")


def _say(text: str, style: str = "") -> None:
    Console().print(Text(text, style), soft_wrap=True)


def _table(grid: cells.Grid, numbers: Sequence[int] = range(1, 100)) -> None:
    """Words may fold to fit the terminal, but a number is never cut."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    needed = 0
    for index, column in enumerate(zip(*grid, strict=True)):
        numeric = index in numbers
        pieces = column if numeric else " ".join(column).split()
        narrowest = max(map(len, pieces))
        needed += narrowest + 2
        table.add_column(
            Text(column[0]),
            justify="right" if numeric else "left",
            no_wrap=numeric,
            min_width=narrowest,
        )
    for row in grid[1:]:
        table.add_row(*map(Text, row))
    console = Console()
    console.width = max(console.width, needed + 2) if console.is_terminal else UNLIMITED
    console.print(table)
