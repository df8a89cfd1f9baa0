"""Converts between an environment's own actions and the canonical ones that learners produce."""

import math
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from rlsuite.core.space_tree import (
    NUMERIC_SPACES,
    LeafPath,
    RawValue,
    assemble_leaves,
    format_path,
    get_leaf,
    list_leaves,
)
from rlsuite.core.spaces import Space, get_bound_limit, split_action_parts
from rlsuite.core.types import ArrayTree
from rlsuite.errors import InputError


class ActionLeaf(NamedTuple):
    path: LeafPath
    space: Space
    columns: slice
    """Its range among the continuous entries if it is a `Box`, and else among the discrete factors."""
    start: np.ndarray
    """What is added to the flat canonical values."""


class ActionConverter:
    """`space` is the canonical form of `raw_space`, which is one of these:

    - a zero-based `Discrete`, for one discrete factor;
    - a zero-based, 1-D `MultiDiscrete`, with the factors of all discrete leaves;
    - a `Box`: `raw_space` itself, or a vector with the entries of all `Box` leaves;
    - a `Tuple` of that `MultiDiscrete` and that vector.
    """

    def __init__(self, raw_space: Space, env_name: str = "the environment") -> None:
        self.raw_space = raw_space
        self.leaves: list[ActionLeaf] = []
        sizes: list[int] = []
        bounds = np.zeros((2, 0))
        for path, leaf in list_leaves(raw_space):
            if not isinstance(leaf, NUMERIC_SPACES):
                raise InputError(
                    f"{env_name}'s action{format_path(path)} is a {type(leaf).__name__}, which a network cannot "
                    "output: use Discrete, MultiDiscrete, MultiBinary or Box, alone or in a Tuple or Dict"
                )
            offset = bounds.shape[1] if isinstance(leaf, spaces.Box) else len(sizes)
            columns = slice(offset, offset + math.prod(leaf.shape or ()))
            self.leaves.append(ActionLeaf(path, leaf, columns, np.ravel(getattr(leaf, "start", 0)).astype(np.int64)))
            if isinstance(leaf, spaces.Box):
                bounds = np.hstack([bounds, _get_effective_bounds(leaf)])
            else:
                sizes += list_factor_sizes(leaf)
        self.space = raw_space if isinstance(raw_space, spaces.Box) else _make_canonical_space(sizes, bounds, env_name)
        self.is_identity = not isinstance(raw_space, spaces.Tuple) and self.space == raw_space
        if self.is_identity:
            self.space = raw_space

    def decode_batch(self, actions: ArrayTree) -> RawValue:
        """Return canonical `actions` [batch, ...] as a Gymnasium vector environment takes them."""
        return actions if self.is_identity else assemble_leaves(self.raw_space, iter(self._decode_leaves(actions)))

    def decode_rows(self, actions: ArrayTree) -> list[RawValue]:
        """Return each row of canonical `actions` [batch, ...] as an unbatched environment takes it."""
        if self.is_identity:
            return actions.tolist() if actions.ndim == 1 else actions
        columns = [array.tolist() if array.ndim == 1 else array for array in self._decode_leaves(actions)]
        return [assemble_leaves(self.raw_space, iter(row)) for row in zip(*columns, strict=True)]

    def _decode_leaves(self, actions: ArrayTree) -> list[np.ndarray]:
        choices, values = split_action_parts(self.space, actions)
        arrays = []
        for _, leaf, columns, start in self.leaves:
            if isinstance(leaf, spaces.Box):
                array = values[:, columns] if leaf.low.dtype.kind == "f" else values[:, columns].round()
                array = array.clip(leaf.low.ravel(), leaf.high.ravel())
            else:
                array = choices[:, columns] + start
            arrays.append(array.reshape(-1, *leaf.shape).astype(leaf.dtype))
        return arrays

    def encode_action(self, raw_action: RawValue) -> ArrayTree:
        """Return the canonical form of one action in the environment's own format."""
        choices, values = [], []
        try:
            for path, leaf, columns, start in self.leaves:
                array = np.asarray(get_leaf(raw_action, path), float).reshape(columns.stop - columns.start)
                if isinstance(leaf, spaces.Box):
                    values.append(array)
                    continue
                indices = array - start
                if not ((indices >= 0) & (indices < list_factor_sizes(leaf)) & (indices == indices.round())).all():
                    raise ValueError
                choices.append(indices.astype(np.int64))
        except (LookupError, TypeError, ValueError):
            raise InputError(f"the action {raw_action!r:.200} is outside its space, {self.raw_space}") from None
        parts = [np.concatenate(arrays) for arrays in (choices, values) if arrays]
        return tuple(parts) if len(parts) == 2 else parts[0].reshape(self.space.shape).astype(self.space.dtype)[()]


def list_factor_sizes(space: Space) -> list[int]:
    """Return the number of choices of each discrete factor of the raw action `space`."""
    sizes: list[int] = []
    for _, leaf in list_leaves(space):
        if isinstance(leaf, spaces.MultiBinary):
            sizes += [2] * math.prod(leaf.shape)
        elif not isinstance(leaf, spaces.Box):
            sizes += np.ravel(leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec).tolist()
    return sizes


def _get_effective_bounds(box: spaces.Box) -> np.ndarray:
    """Return [2, size]. A dtype's extreme value becomes infinite, since it is not extreme in float64."""
    bounds = np.array([box.low.ravel(), box.high.ravel()], float)
    return np.where(np.abs(bounds) < get_bound_limit(box), bounds, [[-np.inf], [np.inf]])


def _make_canonical_space(sizes: list[int], bounds: np.ndarray, env_name: str) -> Space:
    if bounds.size:
        box = spaces.Box(bounds[0], bounds[1], dtype=np.float64)
        return spaces.Tuple([spaces.MultiDiscrete(sizes), box]) if sizes else box
    if not sizes:
        raise InputError(f"{env_name}'s action space is empty: it needs at least one entry")
    return spaces.MultiDiscrete(sizes) if len(sizes) > 1 else spaces.Discrete(sizes[0])
