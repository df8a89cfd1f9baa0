"""Converts one entry of a third-party observation to an array."""

import numpy as np
from gymnasium import spaces

from rlsuite.core.space_tree import LeafPath, RawValue, format_path, get_leaf, list_numeric_leaves
from rlsuite.core.spaces import Space
from rlsuite.errors import InputError


class StateConverter:
    """Converts the entry of `raw_space` at `path` to `self.space`, a `Box` of float32 or uint8.

    A `Box` keeps its shape, which with `supports_variable_size` is not validated. Anything else is flattened without
    its non-numeric leaves. That one-hot encodes discrete ones, whose indices have no meaningful magnitude.
    """

    def __init__(self, raw_space: Space, path: LeafPath = (), supports_variable_size: bool = False) -> None:
        self._raw_space, self._path, self._supports_variable_size = raw_space, path, supports_variable_size
        self._leaves = list_numeric_leaves(raw_space)
        self._is_box, self._is_discrete = isinstance(raw_space, spaces.Box), isinstance(raw_space, spaces.Discrete)
        box: Space = raw_space
        if not (self._is_box and raw_space.shape):
            box = spaces.flatten_space(spaces.Tuple([leaf for _, leaf in self._leaves]))
        if box.dtype != np.uint8 or self._is_discrete:
            with np.errstate(over="ignore"):
                box = spaces.Box(box.low.astype(np.float32), box.high.astype(np.float32))
        self.space, self._dtype, self._shape = box, box.dtype, box.shape

    def convert_state(self, observation: RawValue) -> np.ndarray:
        """Return the entry in a new array, because some environments modify theirs in place."""
        try:
            value = get_leaf(observation, self._path) if self._path else observation
            state = np.array(value, self._dtype) if self._is_box else self._flatten_value(value)
        except (LookupError, TypeError, ValueError, OverflowError):
            location = f" for observation{format_path(self._path)}" if self._path else ""
            raise InputError(
                f"the observation {' '.join(repr(observation).split()):.200} is outside its space, "
                f"{self._raw_space}{location}"
            ) from None
        return state if state.shape == self._shape else self._reshape_state(state)

    def _reshape_state(self, state: np.ndarray) -> np.ndarray:
        if state.size == 1 == self.space.low.size:
            return state.reshape(self._shape)
        if not self._supports_variable_size:
            name = f"observation{format_path(self._path)}" if self._path else "an observation"
            raise InputError(f"{name} has shape {state.shape}, but its space has {self._shape}")
        return state

    def _flatten_value(self, value: RawValue) -> np.ndarray:
        if self._is_discrete:
            return _encode_one_hot(self._raw_space, value)
        return np.concatenate(
            [_flatten_leaf(leaf, get_leaf(value, path)) for path, leaf in self._leaves],
            dtype=self._dtype,
            casting="unsafe",
        )


def _flatten_leaf(space: Space, value: RawValue) -> np.ndarray:
    if isinstance(space, spaces.Discrete):
        return _encode_one_hot(space, value)
    return np.asarray(spaces.flatten(space, np.asarray(value).reshape(space.shape)))


def _encode_one_hot(space: spaces.Discrete, value: RawValue) -> np.ndarray:
    index = (value if type(value) is int else np.asarray(value).item()) - int(space.start)
    if index < 0 or index % 1:
        raise IndexError
    one_hot = np.zeros(space.n, np.float32)
    one_hot[int(index)] = 1
    return one_hot
