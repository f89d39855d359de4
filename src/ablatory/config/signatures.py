"""A component's settings, as its constructor declares them.

The source is read and not imported, so that planning never waits for torch.
"""

import ast
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, create_model

from ablatory.config import settings
from ablatory.config.settings import Settings, validate
from ablatory.config.sources import find_source, parse_module
from ablatory.errors import InputError, unknown
from ablatory.files import Json

CONSTRAINTS: dict[str, Any] = {
    **{
        name: getattr(settings, name)
        for name in "Count Natural NonNegative Positive Share SharePair".split()
    },
    "Annotated": Annotated,
    "Field": Field,
    "Literal": Literal,
}
PLAIN = {kind.__name__: kind for kind in (bool, float, int, list, str)}


class Parameter(NamedTuple):
    name: str
    annotation: ast.expr | None
    later_default: ast.expr | None = None
    """The default of a keyword-only parameter, at which it stays out of ids."""

    @property
    def names(self) -> set[str]:
        nodes = ast.walk(self.annotation) if self.annotation else ()
        return {node.id for node in nodes if isinstance(node, ast.Name)}

    @property
    def is_setting(self) -> bool:
        """Whether its type is one that YAML can give."""
        return bool(self.names) and self.names <= CONSTRAINTS.keys() | PLAIN.keys()


@cache
def schema_of(target: str) -> type[Settings]:
    """Return the schema of a packaged class's settings."""
    return _schema([each for each in _parameters(target, ()) or [] if each.is_setting])


def check_keywords(target: str, values: Json, where: str, given: int, roots: Sequence[str]) -> None:
    """Refuse what a user's class does not take after its first `given` arguments."""
    if (parameters := _parameters(target, tuple(roots))) is None:
        return
    taken = {each.name: each for each in parameters[given:]}
    for key in values.keys() - taken.keys():
        raise unknown("key", f"{where}.{key}", (f"{where}.{name}" for name in taken))
    # Plain types are often written loosely, as `int` for a number that may be null.
    typed = [taken[key] for key in values if taken[key].is_setting]
    if bounded := [each for each in typed if each.names & CONSTRAINTS.keys()]:
        required = [each._replace(later_default=None) for each in bounded]
        validate(_schema(required), {each.name: values[each.name] for each in bounded}, where)


def check_function(target: str, roots: Sequence[str]) -> None:
    """Refuse a function that cannot be found, or cannot be called with a config alone."""
    try:
        module = parse_module(find_source(target, roots).module)
    except InputError as error:
        text = str(error).replace("_target_:", "--function").replace("module.Class", "module.name")
        raise InputError(text) from None
    for node in module.body:
        if isinstance(node, ast.FunctionDef) and node.name == target.rpartition(".")[2]:
            count = len(node.args.posonlyargs) + len(node.args.args)
            fits = count - len(node.args.defaults) <= 1 and (count or node.args.vararg)
            if not (fits or node.decorator_list):
                raise InputError(f"--function {target} must take one argument, the config")


def _schema(parameters: list[Parameter]) -> type[Settings]:
    fields: dict[str, Any] = {}
    for name, annotation, default in parameters:
        assert annotation
        kind = eval(ast.unparse(annotation), {"__builtins__": PLAIN, **CONSTRAINTS})
        fields[name] = kind, ast.literal_eval(default) if default else ...
    return create_model("Arguments", __base__=Settings, **fields)


def _parameters(target: str, roots: tuple[str, ...]) -> list[Parameter] | None:
    """Return those of the class's constructor, unless it takes any, or is in another file."""
    file = find_source(target, roots).module
    classes = _classes(file, file.stat().st_mtime_ns)
    found, is_packaged = classes.get(target.rpartition(".")[2]), target.startswith("ablatory.")
    fields: list[ast.AnnAssign] = []  # of a dataclass, after those of its bases
    while found:
        for node in found.body:
            if isinstance(node, ast.FunctionDef) and node.name == "__init__":
                return None if node.args.kwarg else _listed(node.args)
        if not is_packaged:  # a user's base class or decorator may add any parameter
            return None
        if found.decorator_list:
            fields[:0] = (node for node in found.body if isinstance(node, ast.AnnAssign))
        found = classes.get(ast.unparse(found.bases[0])) if found.bases else None
    return [Parameter(ast.unparse(x.target), x.annotation, x.value) for x in fields] or None


def _listed(arguments: ast.arguments) -> list[Parameter]:
    usual = [(each, None) for each in (*arguments.posonlyargs, *arguments.args)[1:]]
    later = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    return [Parameter(each.arg, each.annotation, default) for each, default in (*usual, *later)]


@cache
def _classes(file: Path, _modified: int) -> dict[str, ast.ClassDef]:
    return {node.name: node for node in parse_module(file).body if isinstance(node, ast.ClassDef)}
