"""Reads the rewards, flags and `info` that a third-party `step` returns."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np

from rlsuite.core.space_tree import RawValue
from rlsuite.envs.batched import Info
from rlsuite.envs.masks import MASK, is_flag_key
from rlsuite.errors import InputError


def to_number(value: RawValue, description: str) -> float:
    """Return the number in a scalar, or in an array-like with one element."""
    return to_vector(value, 1, description).item()


def to_vector(values: RawValue, size: int, description: str) -> np.ndarray:
    """Return `values` of any shape, such as [size, 1], as a new float64 array [size]."""
    try:
        return np.array(values, float).reshape(size)
    except (TypeError, ValueError):
        expected = "one number" if size == 1 else "one number per environment"
        raise InputError(f"{description} must be {expected}, not {' '.join(repr(values).split()):.80}") from None


def extract_numbers(info: Mapping[str, RawValue], prefix: str = "") -> dict[str, float]:
    """Return the finite numbers and flags in `info`. Those of a nested dict are named `outer/inner`."""
    numbers: dict[str, float] = {}
    for key, value in info.items():
        if key == MASK:
            continue
        if isinstance(value, Mapping):
            numbers |= extract_numbers(value, f"{prefix}{key}/")
            continue
        is_numpy = isinstance(value, np.ndarray | np.generic)
        if is_numpy and value.size == 1 and value.dtype.kind in "biuf":
            value = value.item()
        if isinstance(value, Real) and math.isfinite(value):
            numbers[f"{prefix}{key}"] = float(value)
    return numbers


def select_env_info(info: Info | Sequence[Info | None], env_index: int, num_envs: int) -> Info:
    """Return one sub-environment's part of a vector environment's `info`."""
    if not isinstance(info, Mapping):
        return info[env_index] or {}
    env_info = {}
    for key, column in info.items():
        if is_flag_key(key, info) or (f"_{key}" in info and not info[f"_{key}"][env_index]):
            continue
        if isinstance(column, Mapping):
            env_info[key] = select_env_info(column, env_index, num_envs)
        elif (isinstance(column, list | tuple) or np.ndim(column)) and len(column) == num_envs:
            env_info[key] = column[env_index]
    return env_info
