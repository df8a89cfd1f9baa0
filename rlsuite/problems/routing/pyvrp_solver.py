"""PyVRP's iterated local search (Wouda et al. 2024), as the reference for tours and for vehicle routes."""

import warnings

import numpy as np

from rlsuite.problems.routing.heuristics import list_heuristics
from rlsuite.problems.routing.instance import Instance, Routes

MAX_SOLVER_NODES = 5000
"""PyVRP keeps two full matrices, so this many nodes take about 1 GB."""
# PyVRP takes integers, and its penalty for one unit of excess load must be able to outweigh a detour.
_SCALED_MAX_DISTANCE, _MAX_UNSCALED_DISTANCE, _MIN_SCALED_CAPACITY = 1e6, 1e7, 1000
_ROWS_PER_BLOCK = 256


def solve_with_pyvrp(instance: Instance, seconds: float) -> Routes:
    """Return its best routes after a search of `seconds`, which begins with the stronger heuristic's."""
    if instance.node_count == 1:
        return [[0]]
    import pyvrp

    start, (demands, capacity) = instance.depot or 0, instance.integer_loads
    clients = [node for node in range(instance.node_count) if node != start]
    distances, is_tour = _build_integer_matrix(instance), instance.depot is None
    load_factor = 1 if is_tour else -(-_MIN_SCALED_CAPACITY // capacity)
    data = pyvrp.ProblemData(
        locations=[pyvrp.Location(x, y) for x, y in instance.plane_points.tolist()],
        clients=[pyvrp.Client(node, delivery=[demands[node] * load_factor]) for node in clients],
        depots=[pyvrp.Depot(start)],
        vehicle_types=[pyvrp.VehicleType(1 if is_tour else len(clients), capacity=[capacity * load_factor])],
        distance_matrices=[distances],
        duration_matrices=[np.zeros(distances.shape, np.int64)],
    )
    # From a random solution, a few seconds leave a tour of 1,000 nodes far behind the heuristics.
    _, construct_routes = list_heuristics(instance).popitem()
    client_indices = {node: index for index, node in enumerate(clients)}
    initial_routes = [[client_indices[node] for node in route if node != start] for route in construct_routes(instance)]
    options = {"collect_stats": False, "initial_solution": pyvrp.Solution(data, initial_routes)}
    with warnings.catch_warnings(action="ignore"):
        solution = pyvrp.solve(data, pyvrp.stop.MaxRuntime(seconds), **options).best
    routes = [[clients[activity.idx] for activity in route if activity.is_client()] for route in solution.routes()]
    return [[start, *routes[0]]] if is_tour else routes


def _build_integer_matrix(instance: Instance) -> np.ndarray:
    nodes = np.arange(instance.node_count)
    blocks = np.split(nodes, range(_ROWS_PER_BLOCK, len(nodes), _ROWS_PER_BLOCK))
    matrix = np.concatenate([instance.compute_distances(block[:, None], nodes) for block in blocks])
    if matrix.max() > _MAX_UNSCALED_DISTANCE or (matrix % 1).any():
        matrix *= _SCALED_MAX_DISTANCE / matrix.max()
    return matrix.round(out=matrix).astype(np.int64)
