"""Which recipe a command's flags, or its file, ask for."""

import pkgutil
import re
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

from ablatory.config.places import import_roots, own_config_dirs
from ablatory.config.sources import find_source
from ablatory.engine.own_code import OwnCode
from ablatory.engine.runs import FIRST_RECIPE, packaged_recipe
from ablatory.errors import InputError
from ablatory.files import Paths, listed
from ablatory.recipes.function.recipe import FunctionRecipe
from ablatory.studies.recipe import Recipe
from ablatory.studies.request_file import RecipeKeys

Code = str | Callable[..., Any] | None
"""A function or a class, or its dotted name."""


class RecipeFlags(TypedDict, total=False):
    function: Code
    """`main(config)`, to run in place of the packaged models."""
    recipe: Code
    """A subclass of `Recipe`."""
    config_name: str | None
    """With `function`, the user's own primary Hydra config."""
    depends: Paths
    """With `function`, more files that count in a run's id."""


def choose_recipe(
    config_dir: Paths, flags: RecipeFlags, in_file: RecipeKeys | None = None
) -> Recipe:
    """Return the recipe. A flag beats the file's key."""
    for key in flags.keys() - RecipeFlags.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument '{key}'")
    folders, file = listed(config_dir), in_file or RecipeKeys()
    function = _dotted(flags.get("function") or file.function)
    own = _dotted(flags.get("recipe") or file.recipe)
    config_name = flags.get("config_name") or file.config_name
    depends = list(dict.fromkeys([*file.depends, *listed(flags.get("depends", ()))]))
    if function and own:
        raise InputError("give --function or --recipe, not both")
    if function:
        return FunctionRecipe(function, folders, config_name, depends)
    if config_name or depends:
        raise InputError(f"--{'config-name' if config_name else 'depends'} needs --function")
    recipe: Recipe = (_imported(own, folders) if own else packaged_recipe(FIRST_RECIPE))(folders)
    return recipe


def _dotted(code: Code) -> str | None:
    if not callable(code):
        return code and re.sub(r"(\.py)?:+|/", ".", code.removeprefix("./"))
    name = f"{code.__module__}.{getattr(code, '__qualname__', '<unnamed>')}"
    if name.startswith("__main__.") or "<" in name:
        raise InputError(f"workers cannot import {name}; define it at the top of another module")
    return name


def _imported(name: str, folders: Sequence[str]) -> type[Recipe]:
    code = OwnCode(roots := import_roots(own_config_dirs(folders)))
    find_source(name, roots)
    with code.importable():
        found = pkgutil.resolve_name(name)
    if not (isinstance(found, type) and issubclass(found, Recipe)):
        raise InputError(f"--recipe {name} is no subclass of ablatory.Recipe")
    return found
