"""The arrays that hold routing episodes, and the meaning of their columns."""

from typing import NamedTuple

import numpy as np

# The rows of `nodes`. The origin is the depot, or in a tour the centroid. A load is a fraction of the capacity.
X, Y, RADIUS, LOAD = range(4)
# The columns of `status`. The ends of the open route, and its first node, are indices into `nodes`.
HEAD, TAIL, SEED, UNVISITED_COUNT, REMAINING_CAPACITY, CAPACITY, NEIGHBOR_COUNT = range(7)
STATUS_SIZE = 7
NEW_ROUTE = 2
"""The move that is neither `HEAD` nor `TAIL`."""
NONE = -1
FAR = np.float32(9)
"""More than any squared distance, because an instance fits in a unit square."""


class RoutingArrays(NamedTuple):
    """A visit swaps a node to the end of the unvisited ones, so those stay contiguous for vectorised loops."""

    nodes: np.ndarray
    """[env, 4, node]"""
    demands: np.ndarray
    node_ids: np.ndarray
    moves: np.ndarray
    """These three are [env, node]. Demands are integers, so that a vehicle can be filled exactly."""
    status: np.ndarray
    candidates: np.ndarray
    candidate_keys: np.ndarray
    """These two are [env, action]: each action's node or `NONE`, and the value by which it was selected."""
    action_mask: np.ndarray
    features: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
