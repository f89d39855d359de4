"""Lines and tables on standard output."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import Any

import yaml
from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ablatory.analysis import cells
from ablatory.files import Json
from ablatory.notices import counted, duration

UNLIMITED = 10_000


def print_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings:
        print_line(f"Warning: {warning}", "yellow")


def print_line(text: str, style: str = "") -> None:
    Console().print(Text(text, style), soft_wrap=True)


def print_table(grid: cells.Grid, numbers: Sequence[int] = range(1, 100)) -> None:
    """Words may fold to fit the terminal, but a number is never cut."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    needed = 0
    for index, column in enumerate(zip(*grid, strict=True)):
        numeric = index in numbers
        pieces = column if numeric else " ".join(column).split()
        narrowest = max(map(len, pieces), default=1)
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


def print_result(arguments: Namespace, result: Json, show: Callable[[Any], None]) -> None:
    if arguments.json:
        print(to_json(result, indent=1, ensure_ascii=True).decode())
    else:
        show(result)


def show_yaml(config: Json) -> None:
    print(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), end="")


def show_plan(preview: Json) -> None:
    lines = [
        [x["action"], x["step"], x["for"], _duration(x.get("seconds")), x.get("why", "")]
        for x in preview["plan"]
    ]
    print_table([["Action", "Step", "For", "Time", "Why not reused"], *lines], numbers=[3])
    print_warnings(preview["warnings"])
    print_line("{} steps would run, and {} be reused.".format(*map(len, preview["steps"].values())))
    if borrowed := preview.get("borrowed"):
        print_line(f"Runs that would come whole from the reused report: {len(borrowed)}.")
    if (estimate := preview["estimate"])["seconds"]:
        text = (
            f"Going by the most alike earlier steps: roughly {_duration(estimate['seconds'])} with "
            f"{estimate['workers']} at a time, and {estimate['bytes'] / 1e6:,.1f} MB."
        )
        if estimate["unknown"]:
            text += f" That leaves out {counted(estimate['unknown'], 'step')}, like none of those."
        print_line(text)
    elif estimate["unknown"]:
        print_line("The store has no earlier steps to estimate time and disk from.")


def _duration(seconds: float | None) -> str:
    return "" if seconds is None else duration(max(1, seconds))
