"""Which shapes of states a trained network takes."""

import numpy as np

from rlsuite.core.spaces import Space, get_state_keys, get_state_space

type StateShape = tuple[int, ...] | dict[str, tuple[int, ...]]


def get_state_shape(observation_space: Space) -> StateShape:
    space, keys = get_state_space(observation_space), get_state_keys(observation_space)
    return {key: space[key].shape for key in keys} if keys else space.shape


def is_state_compatible(shape: StateShape, expected: StateShape, supports_variable_size: bool) -> bool:
    """With `supports_variable_size`, one axis of a plain state may differ, or the row count of any 2-D entries."""
    if shape == expected or not supports_variable_size:
        return shape == expected
    if isinstance(shape, dict) and isinstance(expected, dict):
        return shape.keys() == expected.keys() and all(
            shape[key] == entry or (len(entry) == 2 and shape[key][1:] == entry[1:]) for key, entry in expected.items()
        )
    if isinstance(shape, dict) or isinstance(expected, dict):
        return False
    return len(shape) == len(expected) and sum(np.not_equal(shape, expected)) == 1
