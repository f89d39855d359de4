"""Finds and reads a user's source without importing it, so that planning never loads torch."""

import ast
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

from ablatory.config.fingerprint import has_code, python_files
from ablatory.errors import InputError, unknown

LIBRARIES = {"ablatory", "torch", *sys.stdlib_module_names}


@dataclass(frozen=True)
class Source:
    module: Path
    """The file that defines the class."""
    package: Path
    """Its top-level package's folder, or the file again if it has none."""


def find_source(target: str, roots: Sequence[str]) -> Source:
    top, *rest = target.split(".")
    top_spec = find_top(top, roots)
    if top_spec is None or not rest:
        raise InputError(
            f"_target_: {target} cannot be found; write it as module.Class, and install the module "
            "or put it in the working folder or beside the config folder"
        )
    module = _defining_file(top_spec, rest, target, roots)
    folders = list(top_spec.submodule_search_locations or [])
    return Source(module, Path(folders[0]) if folders else module)


def is_installed(package: Path) -> bool:
    return package.parent.name.endswith("-packages")


def with_neighbours(package: Path) -> list[Path]:
    """A package or loose module, with those beside it that it imports, directly or not."""
    found = [package]
    if is_installed(package):  # its neighbours are libraries
        return found
    for place in found:
        for name in sorted({name for file in python_files(place) for name in _imported_tops(file)}):
            beside = [package.parent / name, package.parent / f"{name}.py"]
            found += [each for each in beside if each.exists() and each not in found]
    return found


def _imported_tops(file: Path) -> Iterator[str]:
    with suppress(InputError):  # a draft beside the code in use need not parse
        for node in ast.walk(parse_module(file)):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.split(".")[0]


def find_top(name: str, roots: Sequence[str]) -> ModuleSpec | None:
    """Find a top-level package or module where a worker would."""
    if not name.isidentifier() or name == "__main__":
        return None
    # Workers append the roots to their path, so what is installed comes first here too.
    return PathFinder.find_spec(name, [*sys.path, *roots]) or find_spec(name)


def _defining_file(spec: ModuleSpec, rest: list[str], target: str, roots: Sequence[str]) -> Path:
    while len(rest) > 1 and spec.submodule_search_locations:
        # By its last name alone: a namespace package would look for its parent in sys.modules.
        inner = PathFinder.find_spec(rest[0], list(spec.submodule_search_locations))
        if inner is None:
            break
        spec, rest = inner, rest[1:]
    if spec.origin is None or not spec.origin.endswith(".py"):
        raise InputError(f"_target_: {target} cannot be found: it names no Python file")
    file = Path(spec.origin)
    tree = parse_module(file)
    for node in reversed(tree.body):  # the last binding of a name is the one that holds
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == rest[0]:
            break
        if isinstance(node, ast.ImportFrom) and node.module:
            for alias in node.names:
                if (alias.asname or alias.name) == rest[0]:
                    return _follow_import(file, node, alias.name, target, roots)
    names = _bound_names(tree)
    if rest[0] not in names and not names & {"*", "__getattr__"}:
        raise InputError(f"_target_: {target}: {unknown(f'name in {file.name}', rest[0], names)}")
    return file


def _follow_import(
    file: Path, node: ast.ImportFrom, name: str, target: str, roots: Sequence[str]
) -> Path:
    """A package often re-exports a class, and an edit where it is defined must count."""
    if not node.level:
        return find_source(f"{node.module}.{name}", roots).module
    package = ModuleSpec("package", None, is_package=True)
    package.submodule_search_locations = [str(file.parents[node.level - 1])]
    return _defining_file(package, [*str(node.module).split("."), name], target, roots)


def _bound_names(tree: ast.Module) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.alias):
            names.add(getattr(node, "asname", None) or node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def parse_module(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes())
    except SyntaxError as error:
        raise InputError(f"{file}, line {error.lineno}: {error.msg}") from None


def imported_modules(
    target: str, roots: Sequence[str], copies: Path | None = None, added_paths: bool = False
) -> dict[str, Path]:
    """Return by name each module with code that importing `target` may run, directly or not.

    Installed packages are left out, but for the target's own. Those in `copies` come first.
    With `added_paths`, the folders that a module may add to `sys.path` are searched too.
    """
    return _follow([target], target.partition(".")[0], roots, copies, [] if added_paths else None)


def modules_imported_by(script: Path, roots: Sequence[str]) -> dict[str, Path]:
    """Return by name the user's modules that a script imports, directly or not."""
    names = list(filter(None, _imports(script, "__main__")))
    return _follow(names, None, roots, script.parent, _added_folders(script))


def _follow(
    waiting: list[str],
    own_top: str | None,
    roots: Sequence[str],
    copies: Path | None,
    added_folders: list[Path] | None,
) -> dict[str, Path]:
    found: dict[str, Path] = {}
    seen, added = set(), added_folders or []
    while waiting:
        if (wanted := waiting.pop()) in seen:
            continue
        seen.add(wanted)
        top = wanted.partition(".")[0]
        places = [] if top in LIBRARIES else _top_places(top, roots, copies)
        if top in sys.stdlib_module_names and copies:  # the user's comes first on the path
            places = [x for x in _kept(top, copies) if x.is_file() or (x / "__init__.py").exists()]
        if not places and top not in LIBRARIES:
            places = [folder / top for folder in added]
        if top != own_top and any(map(is_installed, places)):
            continue
        for name, file in _files_along(wanted, [place.parent for place in places]):
            if name not in found:
                found[name] = file
                waiting += _imports(file, name)
                added += _added_folders(file) if added_folders is not None else []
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


def _kept(name: str, copies: Path) -> list[Path]:
    return [x for x in (copies / name, copies / f"{name}.py") if x.exists()]


def _top_places(name: str, roots: Sequence[str], copies: Path | None) -> list[Path]:
    if copies and (kept := _kept(name, copies)):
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
