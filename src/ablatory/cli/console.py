"""Lines and tables on standard output."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ablatory.reporting import cells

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
