"""The check of a solution, from the instance alone."""

from collections import Counter

from rlsuite.core.amounts import format_amount
from rlsuite.problems.instances import InfeasibleSolutionError
from rlsuite.problems.routing.instance import Instance, Routes


def check_routes(instance: Instance, routes: Routes) -> None:
    """Raise `InfeasibleSolutionError` unless each customer is visited once, and each route fits the vehicle."""
    if instance.depot is None and len(routes) != 1:
        raise InfeasibleSolutionError(f"a tour is one route, not {len(routes)}")
    visit_counts = Counter(node for route in routes for node in route)
    for node in range(instance.node_count):
        count, expected_count = visit_counts.pop(node, 0), int(node != instance.depot)
        if count != expected_count:
            raise InfeasibleSolutionError(f"the routes list node {node} {count} times, not {expected_count}")
    if visit_counts:
        raise InfeasibleSolutionError(f"the routes list node {min(visit_counts)}, which does not exist")
    for index, route in enumerate(routes):
        if not route:
            raise InfeasibleSolutionError(f"route {index} is empty")
        if instance.depot is not None and (load := instance.compute_load(route)) > instance.capacity:
            raise InfeasibleSolutionError(
                f"route {index} carries {format_amount(load)}, above the capacity of {format_amount(instance.capacity)}"
            )
