"""Converts third-party action masks to one vector, with every choice of each discrete factor in turn."""

from collections.abc import Mapping

import numpy as np
from gymnasium import spaces

from rlsuite.core.actions import list_factor_sizes
from rlsuite.core.space_tree import RawValue
from rlsuite.core.spaces import Space
from rlsuite.errors import InputError

MASK = "action_mask"
MASK_METHOD = "action_masks"


class MaskConverter:
    """A mask is that vector, or has one part per factor or subspace of the raw `action_space`.

    With `supports_variable_size`, the mask of a single factor may have any length.
    """

    def __init__(self, action_space: Space, supports_variable_size: bool = False) -> None:
        sizes = list_factor_sizes(action_space)
        self._action_space, self.size = action_space, sum(sizes)
        self._has_any_length = supports_variable_size and len(sizes) == 1

    def convert_mask(self, mask: RawValue) -> np.ndarray:
        """Return a new int8 array [size]."""
        if mask is None:
            raise InputError(
                "the action mask is missing: each observation needs one, from `action_masks()` or from `info`"
            )
        vector = _as_numeric_array(mask)
        if vector is None or not (vector.shape == (self.size,) or (self._has_any_length and vector.ndim == 1)):
            vector = _flatten_mask(self._action_space, mask)
        return (vector != 0).view(np.int8)


def split_masks(masks: RawValue, batch_size: int) -> list[RawValue]:
    """Return each row's mask. `masks` is a sequence of rows, or has one array [batch, choice] per factor."""
    if masks is None:
        return [None] * batch_size
    if isinstance(masks, Mapping):
        columns = {key: split_masks(part, batch_size) for key, part in masks.items() if not is_flag_key(key, masks)}
        return [{key: column[index] for key, column in columns.items()} for index in range(batch_size)]
    if _has_factor_matrices(masks, batch_size):
        return list(zip(*masks, strict=True))
    if not hasattr(masks, "__len__") or len(masks) != batch_size:
        raise InputError(f"a batch of {batch_size} observations needs {batch_size} action masks, not {masks!r:.80}")
    return list(masks)


def is_flag_key(key: object, info: Mapping[str, RawValue]) -> bool:
    """Whether `key` is a vector environment's `_KEY`, which marks the valid rows of `info[KEY]`."""
    return isinstance(key, str) and key.startswith("_") and key[1:] in info


def _has_factor_matrices(masks: RawValue, batch_size: int) -> bool:
    if not isinstance(masks, list | tuple) or not masks:
        return False
    if not all(isinstance(part, np.ndarray) and part.shape[:-1] == (batch_size,) for part in masks):
        return False
    # As many equal matrices as rows could be either. Gymnasium's batch of a `Tuple` is a tuple.
    return isinstance(masks, tuple) or len(masks) != batch_size or len({part.shape for part in masks}) > 1


def _as_numeric_array(mask: RawValue) -> np.ndarray | None:
    try:
        array = np.asarray(mask)
    except ValueError:
        return None
    return array if array.dtype.kind in "biuf" else None


def _get_shapes(parts: RawValue) -> list[tuple[int, ...] | None]:
    return [None if (array := _as_numeric_array(part)) is None else array.shape for part in parts]


def _flatten_mask(space: Space, mask: RawValue) -> np.ndarray:
    sizes = list_factor_sizes(space)
    if mask is None or not sizes:
        return np.ones(sum(sizes))
    # Continuous parts have no factor, so there may be as many factors as subspaces without their matching.
    if isinstance(mask, list | tuple) and _get_shapes(mask) == [(size,) for size in sizes]:
        return np.concatenate(mask)
    if pairs := _pair_subspaces(space, mask):
        return np.concatenate([_flatten_mask(subspace, part) for subspace, part in pairs])
    vectors = _list_vectors(mask, space)
    lengths = [len(vector) for vector in vectors]
    # Parts in the wrong order have the right total, but end inside a factor.
    is_aligned = len(sizes) == 1 or set(np.cumsum(lengths)) <= set(np.cumsum(sizes))
    if sum(lengths) != sum(sizes) or not is_aligned:
        actual = f"shape ({lengths[0]},)" if len(lengths) == 1 else f"parts of lengths {lengths!s:.60}"
        alternative = f", or one part per factor with lengths {sizes!s:.60}" if len(sizes) > 1 else ""
        raise InputError(f"the action mask has {actual}, but {space} needs length {sum(sizes)}{alternative}")
    return np.concatenate(vectors)


def _pair_subspaces(space: Space, mask: RawValue) -> list[tuple[Space, RawValue]]:
    """Return each subspace with its part of `mask`, or nothing if `mask` is not structured like `space`."""
    if isinstance(mask, Mapping):
        if not isinstance(space, spaces.Dict) or not mask.keys() <= space.keys():
            raise InputError(f"the action mask has the keys {list(mask)}, but its keys must be those of {space}")
        return [(subspace, mask.get(key)) for key, subspace in space.items()]
    if not isinstance(space, spaces.Dict | spaces.Tuple) or not isinstance(mask, list | tuple):
        return []
    subspaces = list(space.values() if isinstance(space, spaces.Dict) else space)
    if len(mask) != len(subspaces):
        subspaces = [subspace for subspace in subspaces if list_factor_sizes(subspace)]
    is_structured = len(mask) == len(subspaces) and not any(map(np.isscalar, mask))
    return list(zip(subspaces, mask, strict=True)) if is_structured else []


def _list_vectors(mask: RawValue, space: Space) -> list[np.ndarray]:
    array = _as_numeric_array(mask)
    if array is not None and array.ndim < 2:
        return [array.ravel()]
    if not isinstance(mask, list | tuple) and not (isinstance(mask, np.ndarray) and mask.ndim):
        raise InputError(f"the action mask for {space} must consist of booleans or numbers, not {mask!r:.80}")
    return [vector for part in mask for vector in _list_vectors(part, space)]
