"""Writes a report's pages, tables and figures, unless they would come out as they are."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path

from ablatory.files import Json, digest, file_sha256, write_text
from ablatory.reports.document import Block
from ablatory.reports.formats import html, markdown
from ablatory.reports.owned import OwnedFiles

FIGURES = "figures"


def render(
    folder: Path,
    inputs: Json,
    blocks: Iterable[Block],
    figures: Mapping[str, Callable[[Path], None]],
    texts: Mapping[str, str],
) -> None:
    """`inputs` decide all that is written. `texts` are the files beside the two pages."""
    owned, stamp = OwnedFiles(folder), digest([inputs, list(figures), list(texts), _renderer()])
    if owned.is_stamped(stamp):
        return
    earlier = [name for name in owned.names() if name.startswith(f"{FIGURES}/")]
    with owned.staging(remove=earlier, stamp=stamp, keep_edits=True) as scratch:
        for name, draw in figures.items():
            draw(scratch / FIGURES / f"{name}.svg")
        page = list(blocks)
        pages = {
            "report.md": markdown.render(page),
            "report.html": html.render(inputs["name"], page, scratch),
        }
        for name, text in {**texts, **pages}.items():
            write_text(scratch / name, text)


@cache
def _renderer() -> str:
    """Names the code that renders, so that an upgrade reaches old reports."""
    package = Path(__file__).parent
    analysis = package.with_name("analysis").glob("*.py")  # it writes the numbers
    sources = sorted([*package.rglob("*.py"), *package.glob("assets/*.*"), *analysis])
    return digest([version("matplotlib"), *map(file_sha256, sources)])
