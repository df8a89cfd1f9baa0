"""Settings as JSON values and as command-line text."""

import contextlib
import json
from typing import Any

from pydantic_core import to_jsonable_python

from rlsuite.core.types import FlatConfig
from rlsuite.errors import InputError


def as_json(settings: FlatConfig) -> FlatConfig:
    try:
        return to_jsonable_python(settings, inf_nan_mode="strings", fallback=lambda array: array.tolist())
    except AttributeError as error:
        raise InputError(f"settings must be numbers, strings, lists or dicts, to be stored: {error}") from None


def format_value(value: object) -> str:
    """Return `value` as `--set` reads it."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def parse_text_values(value: object) -> Any:
    """Parse the strings in `value` as JSON or floats, for third-party code, whose settings declare no types."""
    if isinstance(value, list):
        return [parse_text_values(item) for item in value]
    if isinstance(value, dict):
        return {key: parse_text_values(item) for key, item in value.items()}
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return json.loads(value.lower() if value.isalpha() else value)
        with contextlib.suppress(ValueError):
            return float(value)
    return value
