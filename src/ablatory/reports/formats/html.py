"""`report.html`: one page that needs no other file and no network."""

import base64
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ablatory.reports.document import Block

if TYPE_CHECKING:
    from jinja2 import Environment

ASSETS = Path(__file__).parents[1] / "assets"


def render(title: str, blocks: Iterable[Block], folder: Path) -> str:
    """The figures' files must be in `folder` already."""
    page = templates().get_template("report.html")
    return page.render(title=title, blocks=list(blocks), embedded=lambda x: embedded(folder / x))


def embedded(svg: Path) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.read_bytes()).decode()


@cache
def templates(*folders: Path) -> "Environment":
    """Return the templates in `folders`, and the assets that all pages share."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    return Environment(
        loader=FileSystemLoader([*folders, ASSETS]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
