"""Names code, whatever its comments, docstrings and layout, and whichever Python reads it."""

import ast
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from ablatory.files import digest


def fingerprint(places: Iterable[Path]) -> str:
    """Return a digest of the code in those files, and in the Python files of those folders."""
    files = [file for place in places for file in python_files(place)]
    return digest([_file_fingerprint(file, file.stat().st_mtime_ns) for file in files])


def has_code(file: Path) -> bool:
    """Whether a module holds more than comments and a docstring."""
    blanks = [digest(_outline(ast.parse(text))) for text in ("", '"A docstring."')]
    return _file_fingerprint(file, file.stat().st_mtime_ns) not in blanks


def python_files(place: Path) -> list[Path]:
    return sorted(filter(Path.is_file, place.rglob("*.py"))) if place.is_dir() else [place]


@cache
def _file_fingerprint(file: Path, _modified: int) -> str:
    if file.suffix != ".py":
        return digest(file.read_bytes().hex())
    try:
        return digest(_outline(ast.parse(file.read_bytes())))
    except SyntaxError:
        return digest(file.read_bytes().hex())  # a draft beside the code in use


def _outline(node: Any) -> Any:
    """`ast.dump` and `ast.unparse` differ between Pythons, which add empty fields and requote."""
    if isinstance(node, list):
        return [_outline(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    if isinstance(node, ast.JoinedStr):  # early releases of 3.12 add empty parts
        node.values = [part for part in node.values if getattr(part, "value", None) != ""]
    fields = {name: _outline(x) for name, x in ast.iter_fields(node) if x is not None and x != []}
    return [type(node).__name__, fields]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
