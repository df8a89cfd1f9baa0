"""The key `baseline` means the user's rules, which are stored as `baselines`, or else a setting of REINFORCE."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator

from rlsuite.core.code_specs import find_spec, make_specs_absolute
from rlsuite.core.types import FlatConfig
from rlsuite.errors import InputError


def split_baseline_setting(settings: Mapping[str, object]) -> FlatConfig:
    """Return `settings` with those values of `baseline` that name code moved to `baselines`."""
    result: FlatConfig = dict(settings)
    rules = _list_values(result.get("baselines"))
    if "baseline" in result:
        values = _list_values(value := result.pop("baseline"))
        rules += [item for item in values if _names_code(item)]
        if len(learner_values := [item for item in values if not _names_code(item)]) > 1:
            raise InputError(f"setting baseline={value!r} must list file.py:function or module:function")
        if learner_values or value is None:
            result["baseline"] = learner_values[0] if learner_values else None
        elif not values:
            result["baselines"] = []
    if rules or "baselines" in result:
        result["baselines"] = _parse_specs(rules)
    return result


def _list_values(value: object) -> list[object]:
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def _names_code(value: object) -> bool:
    return callable(value) or ":" in str(value) or str(value).endswith(".py")


def _parse_specs(values: object) -> list[str]:
    specs = []
    for value in _list_values(values):
        if not isinstance(spec := find_spec(value) if callable(value) else value, str):
            raise InputError(f"--baseline {value!r} must be file.py:function, or a function at a file's top level")
        location, _, name = spec.rpartition(":")
        if not (location and name):
            hint = "" if _names_code(spec) else f"; REINFORCE's own setting is --set baseline={spec}"
            raise InputError(f"--baseline {spec} must be file.py:function or module:function{hint}")
        specs.append(make_specs_absolute(spec))
    return specs


BaselineSpecs = Annotated[list[str], BeforeValidator(_parse_specs)]
