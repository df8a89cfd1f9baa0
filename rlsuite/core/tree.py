"""Row operations on trees of NumPy arrays. `map_tree`, `count_rows` and `select_rows` take tensors too."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
import optree

from rlsuite.core.types import ArrayTree

map_tree = optree.tree_map
"""`map_tree(function, tree, *other_trees)` applies `function` to matching leaves. Lists and tuples are not leaves."""


def count_rows(tree: ArrayTree) -> int:
    return len(optree.tree_leaves(tree)[0])


def select_rows(tree: ArrayTree, index: object) -> ArrayTree:
    return map_tree(itemgetter(index), tree)


def append_dimensions(array: ArrayTree, ndim: int) -> ArrayTree:
    """Return a view of one array or tensor with trailing dimensions of size 1, so that it broadcasts by row."""
    return array[(..., *[None] * (ndim - array.ndim))]


def concatenate_rows(trees: Sequence[ArrayTree]) -> ArrayTree:
    return map_tree(lambda *arrays: np.concatenate(arrays), *trees)


def stack_rows(rows: Sequence[ArrayTree]) -> ArrayTree:
    if isinstance(rows[0], np.ndarray):
        # This common case need not compare the structures of all rows.
        return np.array(rows)
    return map_tree(lambda *leaves: np.array(leaves), *rows)
