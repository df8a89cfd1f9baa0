"""The classical construction heuristics, under an instance's own distances. None needs a distance matrix."""

from collections import deque
from collections.abc import Callable

import numpy as np
import scipy

from rlsuite.problems.routing.instance import Instance, Routes, rotate_tour

# Up to 1,400 customers this covers all pairs, and beyond that each customer's nearest neighbours.
_MAX_SAVINGS_PAIRS = 2_000_000


def list_heuristics(instance: Instance) -> dict[str, Callable[[Instance], Routes]]:
    """Return them by name, the stronger one last."""
    if instance.depot is None:
        return {"nearest neighbour": route_by_nearest_neighbor, "farthest insertion": route_by_farthest_insertion}
    return {"nearest neighbour": route_by_nearest_neighbor, "parallel savings": route_by_parallel_savings}


def route_by_nearest_neighbor(instance: Instance) -> Routes:
    """Go to the nearest customer that fits, and return to the depot when none does. A tour begins at node 0."""
    demands, capacity = np.array(instance.integer_loads[0]), instance.integer_loads[1]
    start, unvisited = instance.depot or 0, instance.customers
    routes: Routes = []
    node, remaining_capacity = start, -1
    while len(unvisited):
        if not len(fitting := unvisited[demands[unvisited] <= remaining_capacity]):
            routes.append([])
            node, remaining_capacity, fitting = start, capacity, unvisited
        node = int(fitting[instance.compute_distances(node, fitting).argmin()])
        routes[-1].append(node)
        unvisited, remaining_capacity = unvisited[unvisited != node], remaining_capacity - demands[node]
    return routes


def route_by_farthest_insertion(instance: Instance) -> Routes:
    """Insert the node that is farthest from the tour where it adds least (Rosenkrantz et al. 1977)."""
    nodes = instance.customers
    tour, edge_lengths = np.array([instance.compute_distances(0, nodes).argmax()]), np.zeros(1)
    tour_distances = instance.compute_distances(tour[0], nodes)
    tour_distances[tour] = -np.inf
    for _ in nodes[1:]:
        node = tour_distances.argmax()
        distances = instance.compute_distances(node, nodes)
        np.minimum(tour_distances, distances, out=tour_distances)
        tour_distances[node] = -np.inf
        incoming = distances[tour]
        outgoing = np.roll(incoming, -1)
        index = (incoming + outgoing - edge_lengths).argmin()
        tour = np.concatenate([tour[: index + 1], [node], tour[index + 1 :]])
        new_lengths = [incoming[index], outgoing[index]]
        edge_lengths = np.concatenate([edge_lengths[:index], new_lengths, edge_lengths[index + 1 :]])
    return [rotate_tour(tour.tolist())]


def route_by_parallel_savings(instance: Instance) -> Routes:
    """Join routes end to end, in order of the length that this saves (Clarke and Wright 1964)."""
    demands, capacity = instance.integer_loads
    # Both are by the nodes at a route's ends.
    routes = {node: deque([node]) for node in instance.customers.tolist()}
    loads = {node: demands[node] for node in routes}
    for first, second in zip(*_sort_pairs_by_savings(instance), strict=True):
        if first not in routes or second not in routes or routes[first] is routes[second]:
            continue
        if (load := loads[first] + loads[second]) > capacity:
            continue
        route, other_route = routes.pop(first), routes.pop(second)
        if route[-1] != first:
            route.reverse()
        route.extend(other_route if other_route[0] == second else reversed(other_route))
        for end in (route[0], route[-1]):
            routes[end], loads[end] = route, load
    return [list(route) for end, route in routes.items() if end == route[0]]


def _sort_pairs_by_savings(instance: Instance) -> tuple[list[int], list[int]]:
    assert instance.depot is not None
    customers, points = instance.customers, instance.plane_points[instance.customers]
    neighbor_count = min(len(customers), _MAX_SAVINGS_PAIRS // len(customers))
    neighbors = customers[scipy.spatial.KDTree(points).query(points, neighbor_count)[1].ravel()]
    pairs = np.sort([customers.repeat(neighbor_count), neighbors], axis=0)
    first, second = np.divmod(np.unique(pairs[0] * instance.node_count + pairs[1]), instance.node_count)
    depot_distances = instance.compute_distances(instance.depot, np.arange(instance.node_count))
    savings = depot_distances[first] + depot_distances[second] - instance.compute_distances(first, second)
    order = np.argsort(-savings, kind="stable")[: np.count_nonzero(savings >= 0)]
    return first[order].tolist(), second[order].tolist()
