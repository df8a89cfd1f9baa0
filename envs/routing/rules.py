"""One step of one routing episode. See `KernelEnv` for what this code may use."""

import numpy as np

from rlsuite.core.jit import compile_function
from rlsuite.envs.routing.features import compute_distance, describe_candidates
from rlsuite.envs.routing.state import (
    CAPACITY,
    FAR,
    HEAD,
    NEIGHBOR_COUNT,
    NEW_ROUTE,
    NONE,
    RADIUS,
    REMAINING_CAPACITY,
    SEED,
    TAIL,
    UNVISITED_COUNT,
    RoutingArrays,
    X,
    Y,
)


@compile_function(error_model="numpy")
def step_env(env_index: int, arrays: RoutingArrays) -> None:
    status, candidates, action = arrays.status[env_index], arrays.candidates[env_index], arrays.actions[env_index]
    arrays.rewards[env_index] = 0
    if status[UNVISITED_COUNT] == 0:
        return
    if candidates[action] == NONE:
        action = 0
        while candidates[action] == NONE:
            action += 1
    is_first_step = status[UNVISITED_COUNT] == arrays.nodes.shape[2]
    move = NEW_ROUTE if is_first_step else min(action // status[NEIGHBOR_COUNT], NEW_ROUTE)
    arrays.rewards[env_index] = -_visit_node(env_index, arrays, candidates[action], move)
    nodes, keys = arrays.nodes[env_index], arrays.candidate_keys[env_index]
    _select_candidates(nodes, arrays.demands[env_index], status, candidates, keys)
    describe_candidates(nodes, status, candidates, keys, arrays.features[env_index])
    for row in range(len(candidates)):
        arrays.action_mask[env_index, row] = candidates[row] != NONE


@compile_function()
def step_all_envs(arrays: RoutingArrays) -> None:
    for env_index in range(len(arrays.status)):
        step_env(env_index, arrays)


@compile_function()
def _visit_node(env_index: int, arrays: RoutingArrays, index: int, move: int) -> float:
    """Return the increase in the length of the routes, all of them closed."""
    nodes, demands, status = arrays.nodes[env_index], arrays.demands[env_index], arrays.status[env_index]
    status[UNVISITED_COUNT] -= 1
    node, node_ids = status[UNVISITED_COUNT], arrays.node_ids[env_index]
    for row in range(len(nodes)):
        nodes[row, index], nodes[row, node] = nodes[row, node], nodes[row, index]
    demands[index], demands[node] = demands[node], demands[index]
    node_ids[index], node_ids[node] = node_ids[node], node_ids[index]
    arrays.moves[env_index, node] = move
    if move == NEW_ROUTE:
        status[HEAD] = status[TAIL] = status[SEED] = node
        status[REMAINING_CAPACITY] = status[CAPACITY] - demands[node]
        return 2 * nodes[RADIUS, node] if status[CAPACITY] else 0.0
    end, other_end = status[move], status[1 - move]
    status[move] = node
    status[REMAINING_CAPACITY] -= demands[node]
    distance = np.float64(compute_distance(nodes, end, node))
    if status[CAPACITY]:
        return distance + nodes[RADIUS, node] - nodes[RADIUS, end]
    return distance + compute_distance(nodes, node, other_end) - compute_distance(nodes, end, other_end)


@compile_function()
def _select_candidates(
    nodes: np.ndarray, demands: np.ndarray, status: np.ndarray, candidates: np.ndarray, keys: np.ndarray
) -> None:
    """Select the nearest nodes that fit for each end, and for any further rows those farthest from the depot."""
    row_count, neighbor_count, remaining_capacity = len(candidates), status[NEIGHBOR_COUNT], status[REMAINING_CAPACITY]
    for row in range(row_count):
        candidates[row], keys[row] = NONE, FAR
    for side in range(2):
        x, y = nodes[X, status[side]], nodes[Y, status[side]]
        first_row, last_row = side * neighbor_count, (side + 1) * neighbor_count - 1
        for index in range(status[UNVISITED_COUNT]):
            dx, dy = nodes[X, index] - x, nodes[Y, index] - y
            key = dx * dx + dy * dy
            if key < keys[last_row] and demands[index] <= remaining_capacity:
                _insert_sorted(candidates, keys, first_row, last_row, index, key)
    if status[CAPACITY]:
        for index in range(status[UNVISITED_COUNT]):
            if -nodes[RADIUS, index] < keys[row_count - 1]:
                _insert_sorted(candidates, keys, 2 * neighbor_count, row_count - 1, index, -nodes[RADIUS, index])


@compile_function(inline="always")
def _insert_sorted(candidates: np.ndarray, keys: np.ndarray, first_row: int, row: int, index: int, key: float) -> None:
    """Insert among the rows from `first_row` to `row`, whose last entry is dropped."""
    while row > first_row and keys[row - 1] > key:
        candidates[row], keys[row] = candidates[row - 1], keys[row - 1]
        row -= 1
    candidates[row], keys[row] = index, key
