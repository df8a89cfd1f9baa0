"""A model's options: the parameters of its classes that have a default, and those that every model has."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import pydantic

from rlsuite.core.json_values import as_json, parse_text_values
from rlsuite.core.signatures import get_parameters
from rlsuite.errors import InputError
from rlsuite.models import ModelOptions
from rlsuite.settings import Settings, Sizes, as_list, validate_name

MemoryType = Literal["gru", "lstm"]
MAX_FRAME_COUNT = 64


class HistoryOptions(Settings):
    """How any model sees the past."""

    memory: MemoryType | None = None
    memory_size: int = pydantic.Field(64, ge=1)
    frame_stack: int = pydantic.Field(1, ge=1, le=MAX_FRAME_COUNT)

    @classmethod
    def from_options(cls, options: Mapping[str, object]) -> "HistoryOptions":
        history = cls.from_mapping({name: options[name] for name in cls.model_fields if name in options})
        if "memory_size" in options and not history.memory:
            raise InputError("model.memory_size needs memory=gru or memory=lstm")
        return history

    def to_options(self) -> ModelOptions:
        memory = {"memory": self.memory, "memory_size": self.memory_size} if self.memory else {}
        return memory | ({"frame_stack": self.frame_stack} if self.frame_stack > 1 else {})


class ActionScaleOptions(Settings):
    """For any model of one agent: the `Box` action that an output of 0 stands for, and its change per unit of output.

    Each is one number or one per entry. They default to the middle and half the width of the bounds.
    """

    action_center: Annotated[list[float], pydantic.BeforeValidator(as_list)] | None = None
    action_half_range: Annotated[list[pydantic.PositiveFloat], pydantic.BeforeValidator(as_list)] | None = None

    @classmethod
    def from_options(cls, options: Mapping[str, object]) -> "ActionScaleOptions":
        return cls.from_mapping({name: options[name] for name in cls.model_fields if name in options})

    def to_options(self) -> ModelOptions:
        return self.model_dump(exclude_none=True)


COMMON_OPTION_NAMES = (*HistoryOptions.model_fields, *ActionScaleOptions.model_fields)


def get_defaults(model_class: type) -> ModelOptions:
    parameters = get_parameters(model_class).values()
    return {parameter.name: parameter.default for parameter in parameters if parameter.default is not parameter.empty}


def select_builtin_options(model_class: type, options: Mapping[str, object]) -> ModelOptions:
    """Return the options of `model_class`: those in `options`, validated by their annotations, and else defaults."""
    values, parameters = get_defaults(model_class), get_parameters(model_class)
    for name in values.keys() & options.keys():
        annotation = Sizes if isinstance(values[name], tuple) else parameters[name].annotation
        values[name] = _validate_option(name, options[name], annotation)
    return as_json(values)


def select_user_options(model_class: type, options: Mapping[str, object], reserved_names: set[str]) -> ModelOptions:
    """Return the `options` that `model_class` takes, and those of its defaults that can be stored."""
    _, *parameters = get_parameters(model_class).values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        names += options.keys() - reserved_names
    defaults = get_defaults(model_class)
    values = {name: value for name, value in defaults.items() if type(value) in (bool, int, float)}
    for name in options.keys() & names:
        value, default = options[name], defaults.get(name)
        if isinstance(default, str):
            values[name] = value
            continue
        value = parse_text_values(as_list(value) if isinstance(default, list | tuple) else value)
        # `--hidden 128` is a list, and a class with one width takes a number.
        values[name] = value[0] if type(default) is int and isinstance(value, list) and len(value) == 1 else value
    return as_json(values)


def validate_option_names(model: str, options: Mapping[str, object], valid_names: set[str]) -> None:
    for name in options:
        validate_name(f"option of model {model}", name, {*valid_names, *COMMON_OPTION_NAMES})


def _validate_option(name: str, value: object, annotation: Any) -> object:
    try:
        return pydantic.TypeAdapter(annotation).validate_python(value)
    except pydantic.ValidationError as error:
        raise InputError(f"model.{name}={value!r:.100}: {error.errors()[0]['msg'].lower()}") from None
