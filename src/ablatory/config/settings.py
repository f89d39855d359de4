"""The base of every schema, and the messages for values that do not fit one."""

import json
from collections.abc import Mapping
from types import NoneType
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
)

from ablatory.errors import InputError, unknown
from ablatory.files import Json


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


Natural = Annotated[int, Field(ge=0), BeforeValidator(_whole)]
Count = Annotated[int, Field(gt=0), BeforeValidator(_whole)]
Positive = Annotated[float, Field(gt=0)]
Epochs = Annotated[Positive, AfterValidator(_whole), PlainSerializer(_whole)]
"""It may end within an epoch. A whole number stays one, as ids have it."""
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
SharePair = Annotated[list[Share], Field(min_length=2, max_length=2)]
Seed = Annotated[Natural, Field(lt=2**63)]


class Settings(BaseModel):
    """Defaults live in `conf/`, so a field has none here, unless it was added after a release.

    Such a field defaults to the value that gives the old behaviour. Stored configs that lack it
    still open, and at that value it stays out of step ids.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True
    )

    def identity(self) -> Json:
        """Return what a step's id takes from these settings."""
        return self.model_dump(mode="json", exclude_defaults=True)


S = TypeVar("S", bound=BaseModel)


def validate(schema: type[S], values: Any, where: str = "", as_json: bool = False) -> S:
    """Return `values` as `schema`. Messages name keys below `where`.

    `as_json` lets a list stand for a tuple, and a text for a path or a member of an enum.
    """
    try:
        if as_json:
            return schema.model_validate_json(json.dumps(values))
        return schema.model_validate(values)
    except ValidationError as error:
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise _explain(problems[0], schema, where) from None


def _explain(problem: Mapping[str, Any], schema: Any, where: str) -> InputError:
    path = [where] if where else []
    for part in problem["loc"]:
        fields = getattr(schema, "model_fields", None)
        if fields is None:
            break  # the rest names a list item or a branch of a union
        if problem["type"] == "extra_forbidden" and part not in fields:
            known = (".".join([*path, field]) for field in fields)
            return unknown("key", ".".join([*path, str(part)]), known)
        path.append(part)
        schema = fields[part].annotation if part in fields else None
        if get_args(schema)[1:] == (NoneType,):
            schema = get_args(schema)[0]
    key = ".".join(path)
    if problem["type"] == "missing":
        return InputError(f"{key} is not set")
    reason = problem["msg"].replace("Input should", "it should").removeprefix("Value error, ")
    return InputError(f"{key}={problem['input']!r} is not valid: {reason}")
