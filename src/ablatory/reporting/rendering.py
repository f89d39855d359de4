"""Writes a report's pages, tables and figures, unless they would come out as they are."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from ablatory.files import Json, digest, file_sha256, read_json, write_json, write_text
from ablatory.reporting.document import Block
from ablatory.reporting.formats import html, markdown

STAMP_FILE = ".rendered.json"
FIGURES = "figures"


def render(
    folder: Path,
    inputs: Json,
    blocks: Iterable[Block],
    figures: Mapping[str, Callable[[Path], None]],
    texts: Mapping[str, str],
) -> None:
    """`inputs` decide all that is written. `texts` are the files beside the two pages."""
    stamp, earlier = digest([inputs, list(figures), list(texts), _renderer()]), _read_stamp(folder)
    if earlier["stamp"] == stamp and earlier["files"] == _checksums(folder, earlier["files"]):
        return
    drawn = [f"{FIGURES}/{name}.{suffix}" for name in figures for suffix in ("svg", "pdf")]
    for name, draw in figures.items():
        draw(folder / FIGURES / f"{name}.svg")
    page = list(blocks)
    pages = {
        "report.md": markdown.render(page),
        "report.html": html.render(inputs["name"], page, folder),
    }
    written = {**texts, **pages}
    for name, text in written.items():
        write_text(folder / name, text)
    for file in folder.glob(f"{FIGURES}/*"):
        if (name := f"{FIGURES}/{file.name}") in earlier["files"] and name not in drawn:
            file.unlink()
    write_json(
        folder / STAMP_FILE, {"stamp": stamp, "files": _checksums(folder, [*written, *drawn])}
    )


def _read_stamp(folder: Path) -> Json:
    with suppress(OSError, ValueError, KeyError, TypeError):
        found = read_json(folder / STAMP_FILE)
        return {"stamp": found["stamp"], "files": dict(found["files"])}
    return {"stamp": None, "files": {}}


def _checksums(folder: Path, names: Iterable[str]) -> dict[str, str]:
    return {name: file_sha256(folder / name)[:16] for name in names if (folder / name).is_file()}


@cache
def _renderer() -> str:
    """Names the code that renders, so that an upgrade reaches old reports."""
    package = Path(__file__).parent
    sources = sorted([*package.rglob("*.py"), *package.glob("assets/*.*")])
    return digest([version("matplotlib"), *map(file_sha256, sources)])
