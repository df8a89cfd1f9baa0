"""Third-party spaces as trees: `Dict` and `Tuple` are the nodes, and every other space is a leaf."""

from collections.abc import Callable, Iterator
from typing import Any

from gymnasium import spaces

from rlsuite.core.spaces import Space

type RawValue = Any
"""An observation, mask or action in the format of third-party code, which may be any element of any space."""
type LeafPath = tuple[str | int, ...]
"""The keys and indices that lead to a leaf."""

DISCRETE_SPACES = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
NUMERIC_SPACES = (*DISCRETE_SPACES, spaces.Box)


def list_leaves(space: Space, path: LeafPath = ()) -> list[tuple[LeafPath, Space]]:
    """Return the leaves of `space` in the order in which Gymnasium flattens them."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return [(path, space)]
    children = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
    return [leaf for key, subspace in children for leaf in list_leaves(subspace, (*path, key))]


def list_numeric_leaves(space: Space, path: LeafPath = ()) -> list[tuple[LeafPath, Space]]:
    return [(leaf_path, leaf) for leaf_path, leaf in list_leaves(space, path) if isinstance(leaf, NUMERIC_SPACES)]


def get_leaf(value: RawValue, path: LeafPath) -> RawValue:
    for key in path:
        value = value[key]
    return value


def assemble_leaves(space: Space, leaves: Iterator[RawValue]) -> RawValue:
    """Return the dicts and tuples of `space`, filled with `leaves` in the order of `list_leaves`."""
    if isinstance(space, spaces.Dict):
        return {key: assemble_leaves(subspace, leaves) for key, subspace in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple([assemble_leaves(subspace, leaves) for subspace in space.spaces])
    return next(leaves)


def map_numeric_leaves(function: Callable[[RawValue], RawValue], space: Space, value: RawValue) -> RawValue:
    """Apply `function` to the numeric leaves of `value`. The others are not read, and become empty tuples."""
    leaves = list_leaves(space)
    results = (function(get_leaf(value, path)) if isinstance(leaf, NUMERIC_SPACES) else () for path, leaf in leaves)
    return assemble_leaves(space, results)


def format_path(path: LeafPath) -> str:
    return "".join(f"[{key!r}]" for key in path)
