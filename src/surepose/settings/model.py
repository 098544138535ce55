"""What all settings share: how they are read, and how a mistake is put into words."""

import difflib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from surepose.errors import InputError

Given = dict[str, Any]  # settings as they were written, not yet checked


def _located(path: str, info: ValidationInfo) -> str:
    """A path may start in the working directory or beside the config file."""
    here = Path(path).expanduser()
    beside = (info.context or Path()) / here
    if here.exists() and beside.exists() and not here.samefile(beside):
        raise ValueError(f"`{path}` is both here and beside the config file. Give its full path.")
    return str(beside if beside.exists() and not here.exists() else here)


def _distinct(items: list[Any]) -> list[Any]:
    if len(set(items)) < len(items):
        raise ValueError("It lists a value twice.")
    return items


def path_or(*words: str) -> AfterValidator:
    return AfterValidator(lambda text, info: text.lower() if text.lower() in words else _located(text, info))


ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
DISTINCT = AfterValidator(_distinct)
Text = Annotated[
    str,
    Field(min_length=1),
    BeforeValidator(lambda value: str(value) if isinstance(value, os.PathLike | int | float) else value),
]
PathText = Annotated[Text, path_or()]
Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Probability = Annotated[float, Field(gt=0, lt=1)]
Vector = Annotated[list[float], Field(min_length=3, max_length=3)]


class Model(BaseModel):
    """Text is converted to each key's type, since Snakemake leaves much of `--config` as text."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)
    also_suggested: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                known = [*cls.model_fields, *cls.also_suggested]
                close = difflib.get_close_matches(str(key).lower(), known, 1)
                mend = f"Did you mean `{close[0]}`?" if close else f"The keys there are {', '.join(known)}."
                raise PydanticCustomError("unknown", "{mend}", {"key": str(key), "mend": mend})
        return given

    @field_validator("*", mode="before")
    @classmethod
    def _no_switch_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation not in (bool, str):
            raise ValueError(f"It cannot be {str(value).lower()}.")
        return value

    @classmethod
    def checked(cls, *layers: Given, folder: Path = Path()) -> Self:
        """Later layers win. `folder` holds the config file."""
        try:
            return cls.model_validate(merged(*layers), context=folder)
        except ValidationError as error:
            raise InputError(_explained(error.errors()[0])) from None

    def subset(self, kind: type["Model"]) -> Given:
        """The values of those keys that `kind` has."""
        return self.model_dump(include=set(kind.model_fields))


def merged(*layers: Given) -> Given:
    result: Given = {}
    for layer in layers:
        for key, value in layer.items():
            both_nest = isinstance(value, dict) and isinstance(result.get(key), dict)
            result[key] = merged(result[key], value) if both_nest else value
    return result


def _dotted(path: Sequence[str | int]) -> str:
    """Without the steps that name one form of a key that takes several, which are in angle brackets."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path if str(step)[:1] != "<")
    return "".join(steps).lstrip(".")


def _explained(error: ErrorDetails) -> str:
    if error["type"] == "unknown":
        return f"Config key `{_dotted([*error['loc'], error['ctx']['key']])}` is unknown. {error['msg']}"
    if error["type"] == "missing":
        return f"Config key `{_dotted(error['loc'])}` is missing. Add it."
    if error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
    elif error["type"] == "model_type":
        cause = f"It must hold keys with values, not {error['input']!r}."
    else:
        cause = f"{error['msg'].replace('Input', 'It', 1)}; it is {error['input']!r:.80}."
    return f"Config key `{_dotted(error['loc'])}`: {cause}" if error["loc"] else cause
