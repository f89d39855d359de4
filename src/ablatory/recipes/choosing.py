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
from ablatory.files import Json, Paths, listed
from ablatory.studies.recipe import Recipe
from ablatory.studies.request_file import RecipeKeys

Code = str | Callable[..., Any] | None
"""A function or a class, or its dotted name."""
KINDS = ("function", "script", "lightning", "recipe")


class RecipeFlags(TypedDict, total=False):
    function: Code
    """`main(config)`, to run in place of the packaged models."""
    script: str | None
    """A command, to run without a shell."""
    lightning: bool
    """Whether to fit the LightningModule that the config names."""
    recipe: Code
    """A subclass of `Recipe`."""
    config_name: str | None
    """With the user's own code, their primary Hydra config."""
    depends: Paths
    """With the user's own code, more files that count in a run's id."""


def choose_recipe(
    config_dir: Paths, flags: RecipeFlags, in_file: RecipeKeys | None = None
) -> Recipe:
    """Return the recipe. A flag beats the file's key."""
    for key in flags.keys() - RecipeFlags.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument '{key}'")
    folders, file = listed(config_dir), in_file or RecipeKeys()
    typed = {key: value for key in KINDS if (value := flags.get(key))}
    chosen: Json = typed or {key: value for key in KINDS if (value := getattr(file, key))}
    if len(chosen) > 1:
        raise InputError(f"give {' or '.join(f'--{key}' for key in chosen)}, and only one of them")
    config_name = flags.get("config_name") or file.config_name
    depends = list(dict.fromkeys([*file.depends, *listed(flags.get("depends", ()))]))
    own = [_dotted(chosen["function"])] if "function" in chosen else []
    own += [chosen["script"]] if "script" in chosen else []
    recipe: Recipe
    if chosen.keys() - {"recipe"}:
        recipe = packaged_recipe(next(iter(chosen)))(*own, folders, config_name, depends)
    elif config_name or depends:
        flag = "config-name" if config_name else "depends"
        raise InputError(f"--{flag} needs --function, --script or --lightning")
    elif chosen:
        recipe = _imported(_dotted(chosen["recipe"]), folders)(folders)
    else:
        recipe = packaged_recipe(FIRST_RECIPE)(folders)
    return recipe


def _dotted(code: str | Callable[..., Any]) -> str:
    if not callable(code):
        return re.sub(r"(\.py)?:+|/", ".", code.removeprefix("./"))
    name = f"{code.__module__}.{getattr(code, '__qualname__', '<unnamed>')}"
    if name.startswith("__main__.") or "<" in name:
        raise InputError(f"workers cannot import {name}; define it at the top of another module")
    return name


def _imported(name: str, folders: Sequence[str]) -> type[Recipe]:
    code = OwnCode(roots := import_roots(own_config_dirs(folders)))
    try:
        find_source(name, roots)
        with code.importable():
            found = pkgutil.resolve_name(name)
    except InputError as error:
        raise InputError(str(error).replace("_target_:", "--recipe")) from None
    except (ImportError, SyntaxError) as error:
        raise InputError(f"--recipe {name} cannot be imported: {error}") from None
    if not (isinstance(found, type) and issubclass(found, Recipe)):
        raise InputError(f"--recipe {name} is no subclass of ablatory.Recipe")
    return found
