"""Reads `experiments/NAME.yaml`. A value there means what it would on the command line."""

from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field

from ablatory.config.overrides import parse_value
from ablatory.config.places import packaged
from ablatory.config.settings import Settings, validate
from ablatory.corpora.lines import read_lines
from ablatory.errors import InputError, unknown
from ablatory.files import Json

Design = Literal["grid", "one_at_a_time"]
Mapping = Annotated[Json, BeforeValidator(lambda value: {} if value is None else value)]
TEXT_KEYS = ("question", "name")


class StudyFile(Settings):
    name: str | None = None
    question: str | None = None
    base: Mapping = {}
    vary: Mapping = {}
    rows: Annotated[dict[str, Mapping], Field(min_length=1)] | None = None
    design: Design | None = None
    seeds: Annotated[
        list[int] | None,
        BeforeValidator(lambda value: [value] if isinstance(value, int) else value),
        Field(min_length=1),
    ] = None
    metric: str | None = None
    speed: bool = False


def find_study(name: str) -> Path:
    folders = (Path("experiments"), packaged("experiments"))
    named = [folder / f"{name}{suffix}" for folder in folders for suffix in (".yaml", ".yml", "")]
    for path in (Path(name), *named):
        if path.is_file():
            return path
    if "/" in name or name.endswith((".yaml", ".yml")):
        raise InputError(f"{name}: no such study file")
    raise unknown("study", name, {file.stem for at in folders for file in at.glob("*.yaml")})


def read_study(path: Path) -> StudyFile:
    text = "\n".join(read_lines(path))
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        if not isinstance(root, yaml.MappingNode):
            raise InputError("it should be a mapping with keys such as base, vary and seeds")
        study = validate(StudyFile, _value(root, top=True))
        if study.rows and study.vary:
            raise InputError("give either `vary` or `rows`, not both")
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: {error.problem}") from None
    except RecursionError:
        raise InputError(f"{path}: an anchor contains itself") from None
    except (yaml.YAMLError, InputError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
    return study


def _value(node: yaml.Node, top: bool = False, as_text: bool = False) -> Any:
    """YAML's own rules would make `1e-3` a string, and the language `no` false."""
    if isinstance(node, yaml.SequenceNode):
        return [_value(item) for item in node.value]
    if isinstance(node, yaml.ScalarNode):
        if node.tag.endswith(":null"):
            return None
        return node.value if node.style or as_text else parse_value(node.value)
    merged: Json = {}
    own: Json = {}
    for key, item in node.value:
        value = _value(item, as_text=top and key.value in TEXT_KEYS)
        if not isinstance(key, yaml.ScalarNode) or key.value in own:
            raise InputError(f"line {key.start_mark.line + 1} repeats a key, or has none")
        if key.tag.endswith(":merge") and isinstance(value, dict):
            merged |= value
        else:
            own[key.value] = value
    return merged | own
