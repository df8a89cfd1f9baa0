"""Settings are declared once, as pydantic fields, and validated by name, type and range."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Annotated, Self, TypeVar

import pydantic

from rlsuite.errors import InputError


def validate_name(description: str, name: str, valid_names: Iterable[str]) -> None:
    """Raise `InputError` with the nearest valid name if `name` is unknown. `description` says what it names."""
    names = sorted(valid_names)
    if name not in names:
        matches = difflib.get_close_matches(name, names, n=1)
        hint = f"did you mean {matches[0]!r}?" if matches else f"choose from {', '.join(names)}"
        raise InputError(f"unknown {description} {name!r}: {hint}")


def as_list(value: object) -> list[object]:
    """Return a list, also from `64,64` on a command line or from a single value."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return list(value) if isinstance(value, Iterable) else [value]


def _as_range(value: object) -> list[object]:
    bounds = as_list(value)
    return bounds * 2 if len(bounds) == 1 else bounds


_Item = TypeVar("_Item")
ListOf = Annotated[list[_Item], pydantic.BeforeValidator(as_list)]
"""A list setting, in any form that `as_list` takes."""
RangeOf = Annotated[tuple[_Item, _Item], pydantic.BeforeValidator(_as_range)]
"""A setting `low,high`. A single value is both bounds."""
Sizes = ListOf[pydantic.PositiveInt]
Names = ListOf[str]


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def from_mapping(cls, values: Mapping[str, object], description: str = "setting") -> Self:
        """Build the settings, or raise a one-line `InputError` about the first invalid value."""
        for name in values:
            validate_name(description, name, cls.model_fields)
        try:
            return cls.model_validate(dict(values))
        except pydantic.ValidationError as validation_error:
            error = validation_error.errors()[0]
            reason = error["msg"].removeprefix("Value error, ")
            if not error["loc"]:
                raise InputError(reason) from None
            if error["type"] == "missing":
                raise InputError(f"--{error['loc'][0]} is required") from None
            name, *subscripts = map(str, error["loc"])
            name += "".join(f"[{index}]" for index in subscripts if index.isdigit())
            raise InputError(f"{description} {name}={error['input']!r}: {reason[0].lower()}{reason[1:]}") from None


class TrustSettings(Settings):
    """The flag of every command that opens a run's policy."""

    trust_code: bool = pydantic.Field(
        False, description="import Python code that the run names and you have not trained with"
    )
