"""Finds the user's modules that a component imports, without running any of them."""

import ast
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ablatory.config.fingerprint import has_code
from ablatory.config.sources import find_top, is_installed

LIBRARIES = {"ablatory", "torch", *sys.stdlib_module_names}


def imported_modules(
    target: str, roots: Sequence[str], copies: Path | None = None, added_paths: bool = False
) -> dict[str, Path]:
    """Return by name each module with code that importing `target` may run, directly or not.

    Installed packages are left out, but for the target's own. Those in `copies` come first.
    With `added_paths`, the folders that a module may add to `sys.path` are searched too.
    """
    found: dict[str, Path] = {}
    waiting, seen, added = [target], set(), list[Path]()
    while waiting:
        if (wanted := waiting.pop()) in seen:
            continue
        seen.add(wanted)
        top = wanted.partition(".")[0]
        places = [] if top in LIBRARIES else _top_places(top, roots, copies)
        if not places and top not in LIBRARIES:
            places = [folder / top for folder in added]
        if top != target.partition(".")[0] and any(map(is_installed, places)):
            continue
        for name, file in _files_along(wanted, [place.parent for place in places]):
            if name not in found:
                found[name] = file
                waiting += _imports(file, name)
                added += _added_folders(file) if added_paths else []
    return {name: file for name, file in sorted(found.items()) if has_code(file)}


def names_own_code(text: str, roots: Sequence[str]) -> bool:
    """Tell whether a setting such as `helpers.activation` leads to a module of the user's."""
    top = text.partition(".")[0]
    if not re.fullmatch(r"[^\W\d]\w*(\.\w+)+", text) or top in LIBRARIES:
        return False
    return any(not is_installed(place) for place in _top_places(top, roots, None))


def top_level(name: str, file: Path) -> Path:
    """Return the folder of a module's top-level package, or its file if it has none."""
    depth = name.count(".") + (file.name == "__init__.py")
    return file.parents[depth - 1] if depth else file


def _top_places(name: str, roots: Sequence[str], copies: Path | None) -> list[Path]:
    if copies and (kept := [x for x in (copies / name, copies / f"{name}.py") if x.exists()]):
        return kept
    if (spec := find_top(name, roots)) is None:
        return []
    return list(map(Path, spec.submodule_search_locations or filter(None, [spec.origin])))


def _added_folders(file: Path) -> list[Path]:
    """Return the folders that a module may put on `sys.path`: those near it, and those it names."""
    if not re.search(rb"sys\.path|addsitedir", source := file.read_bytes()):
        return []
    texts = [os.fsdecode(x) for x in re.findall(rb"""["']([^"'\n\0]+)["']""", source)]
    runs = [texts[at : at + size] for size in (1, 2, 3) for at in range(len(texts))]
    homes = [*file.parents[:3], Path.cwd()]
    named = (Path(home, *map(os.path.expanduser, run)) for run in [*runs, []] for home in homes)
    return list(dict.fromkeys(filter(os.path.isdir, named)))


def _files_along(dotted: str, folders: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    """Yield the file of each package on the way to a module, and the module's."""
    parts = dotted.split(".")
    for depth in range(1, len(parts) + 1):
        places = [folder.joinpath(*parts[:depth]) for folder in folders]
        files = (x for place in places for x in (place / "__init__.py", place.with_suffix(".py")))
        if file := next(filter(Path.is_file, files), None):
            yield ".".join(parts[:depth]), file


def _imports(file: Path, name: str) -> Iterator[str]:
    """Yield the full name of all that a module imports, in functions too."""
    package = name.split(".") if file.name == "__init__.py" else name.split(".")[:-1]

    def absolute(module: str, level: int) -> str:
        above = package[: len(package) + 1 - level] if level else []
        return ".".join([*above, *filter(None, module.split("."))])

    with suppress(SyntaxError):  # importing it will say so
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.Import(names):
                    yield from (alias.name for alias in names)
                case ast.ImportFrom(module, names, level):
                    yield from (absolute(f"{module or ''}.{alias.name}", level) for alias in names)
                case ast.Call(function, [ast.Constant(str(text)), *_]) | ast.Call(
                    function, [], [ast.keyword("name", ast.Constant(str(text))), *_]
                ):
                    if ast.unparse(function).endswith(("import_module", "__import__")):
                        yield absolute(text, len(text) - len(text.lstrip(".")))
