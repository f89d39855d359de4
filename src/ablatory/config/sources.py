"""Finds and reads a user's source without importing it, so that planning never loads torch."""

import ast
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

from ablatory.config.fingerprint import python_files
from ablatory.errors import InputError, unknown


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
        for name in sorted({name for file in python_files(place) for name in _imports(file)}):
            beside = [package.parent / name, package.parent / f"{name}.py"]
            found += [each for each in beside if each.exists() and each not in found]
    return found


def _imports(file: Path) -> Iterator[str]:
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
