"""A routing instance in its own units, and the length of its routes."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, localcontext
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.core.amounts import EXACT_CONTEXT, to_integer_units
from rlsuite.envs.routing.instance import Layout
from rlsuite.problems.routing.distances import Metric, compute_point_distances, project_to_plane

type Routes = list[list[int]]
"""Node indices without the depot. A tour is one route through all nodes."""


@dataclass(frozen=True, eq=False)
class Instance:
    metric: Metric
    data: np.ndarray
    """Points [node, 2], as x and y or as latitude and longitude. For `EXPLICIT`, the distances [node, node]."""
    names: Sequence[str]
    depot: int | None = None
    """None for a tour, which has no demands and no capacity."""
    demands: Sequence[Decimal] = ()
    capacity: Decimal = Decimal(0)
    ignored_columns: Sequence[str] = ()

    @classmethod
    def from_layout(cls, layout: Layout) -> Self:
        """A depot becomes node 0."""
        if not layout.capacity:
            return cls("euclidean", layout.points, list(map(str, range(len(layout.points)))))
        points, demands = np.vstack([[0, 0], layout.points]), list(map(Decimal, [0, *layout.demands.tolist()]))
        return cls("euclidean", points, list(map(str, range(len(points)))), 0, demands, Decimal(layout.capacity))

    @property
    def node_count(self) -> int:
        return len(self.data)

    @cached_property
    def customers(self) -> np.ndarray:
        """The indices of the nodes that routes list."""
        return np.delete(np.arange(self.node_count), [] if self.depot is None else [self.depot])

    @cached_property
    def plane_points(self) -> np.ndarray:
        return project_to_plane(self.metric, self.data)

    @cached_property
    def integer_loads(self) -> tuple[list[int], int]:
        """Each node's demand and the capacity, in a unit that makes them integers. In a tour they are 0."""
        (*demands, capacity), _ = to_integer_units([*self.demands, self.capacity])
        return demands or [0] * self.node_count, capacity

    @cached_property
    def layout(self) -> Layout:
        """The `customers` as the environment takes them."""
        points, (demands, capacity) = self.plane_points, self.integer_loads
        origin = points.mean(0) if self.depot is None else points[self.depot]
        scaled_points = (points[self.customers] - origin) / (np.ptp(points, axis=0).max() or 1)
        return Layout(scaled_points, np.array(demands)[self.customers], capacity)

    def compute_distances(self, origins: ArrayLike, destinations: ArrayLike) -> np.ndarray:
        """Return the distances between node indices, which broadcast."""
        origins, destinations = np.asarray(origins), np.asarray(destinations)
        if self.metric == "EXPLICIT":
            return self.data[origins, destinations]
        distances = compute_point_distances(self.metric, self.data.take(origins, 0), self.data.take(destinations, 0))
        # GEO's formula gives 1 from a node to itself.
        return distances * (origins != destinations) if self.metric == "GEO" else distances

    def compute_length(self, routes: Routes) -> float:
        """Return the total length of `routes`, each of them closed."""
        nodes = [node for route in routes for node in (route if self.depot is None else [self.depot, *route])]
        return float(self.compute_distances(nodes, np.roll(nodes, -1)).sum())

    def compute_load(self, route: list[int]) -> Decimal:
        with localcontext(EXACT_CONTEXT):
            return sum((self.demands[node] for node in route), Decimal(0))

    def convert_layout_routes(self, routes: Routes) -> Routes:
        """Return routes through the `layout` as routes through this instance. A tour begins at node 0."""
        if self.depot is not None:
            return [self.customers[route].tolist() for route in routes]
        return [rotate_tour(routes[0])]


def rotate_tour(tour: list[int]) -> list[int]:
    """Return the same tour from node 0."""
    start = tour.index(0)
    return tour[start:] + tour[:start]
