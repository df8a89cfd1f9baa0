"""An instance as the environment takes it, and random ones."""

from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from rlsuite.settings import Settings

MAX_NODES = 20_000
# The capacities of Kool et al. (2019) and of Luo et al. (2023), by the number of customers.
_STANDARD_CAPACITIES = {10: 20, 20: 30, 50: 40, 100: 50, 200: 80, 500: 100, 1000: 250}
_MAX_DEMAND = 9
# The demand ranges of Uchoa et al. (2017), and the mean numbers of customers per route.
_DEMAND_RANGES = ((1, 1), (1, 10), (5, 10), (1, 100), (50, 100))
_ROUTE_SIZE_RANGE = (3, 25)


class Layout(NamedTuple):
    """The points fit in a unit square together with the origin, which is the depot if there is one."""

    points: np.ndarray
    """[node, 2], without the depot."""
    demands: np.ndarray
    """[node], integers."""
    capacity: int
    """0 for a single tour."""


class TourSettings(Settings):
    """By default these are the standard instances, whose nodes are uniform in the unit square."""

    nodes: int = Field(100, ge=1, le=MAX_NODES)
    """Without the depot."""
    clustered_share: float = Field(0, ge=0, le=1)
    """The probability that an instance has clusters."""
    varied_share: float = Field(0, ge=0, le=1)
    """The probability of a narrow or gridded area, and with vehicles of other demands and another capacity."""
    neighbors: int = Field(6, ge=2, le=100)
    """The candidates for each end of a route."""

    def sample_layout(self, rng: np.random.Generator) -> Layout:
        points = self._sample_points(rng, rng.random() < self.varied_share)
        return Layout(points - points.mean(0), np.zeros(self.nodes, np.int64), 0)

    def _sample_points(self, rng: np.random.Generator, is_varied: bool) -> np.ndarray:
        points = rng.random((self.nodes, 2))
        if rng.random() < self.clustered_share:
            cluster_count = rng.integers(2, 9)
            centers, stds = rng.random((cluster_count, 2)), rng.uniform(0.02, 0.1, (cluster_count, 1))
            clusters = rng.integers(cluster_count, size=self.nodes)
            clustered = centers[clusters] + stds[clusters] * rng.normal(size=points.shape)
            # Reflection at the borders keeps the nodes distinct.
            clustered = 1 - np.abs(1 - np.abs(clustered))
            points = np.where(rng.random((self.nodes, 1)) < rng.choice([0.5, 0.9, 1]), clustered, points)
        if is_varied:
            if rng.random() < 0.5:
                line_counts = np.ceil(self.nodes**0.5 * rng.uniform(0.7, 3, 2))
                points = (points * line_counts).round() / line_counts
            points[:, 1] *= rng.uniform(0.3, 1)
        return points


class VehicleSettings(TourSettings):
    """The depot is uniform too, and demands are uniform from 1 to 9."""

    capacity: int | None = Field(None, ge=_MAX_DEMAND, le=10**9)
    """By default the standard one for `nodes`: 50 for 100 customers."""

    @model_validator(mode="after")
    def _validate_capacity(self) -> Self:
        if self.capacity and self.varied_share == 1:
            raise ValueError(f"capacity={self.capacity} has no effect with varied_share=1")
        return self

    def sample_layout(self, rng: np.random.Generator) -> Layout:
        is_varied = rng.random() < self.varied_share
        points = self._sample_points(rng, is_varied) - rng.random(2)
        if not is_varied:
            standard = np.interp(self.nodes, list(_STANDARD_CAPACITIES), list(_STANDARD_CAPACITIES.values()))
            return Layout(points, rng.integers(1, _MAX_DEMAND + 1, self.nodes), self.capacity or round(standard))
        demands = rng.integers(*_DEMAND_RANGES[rng.integers(len(_DEMAND_RANGES))], self.nodes, endpoint=True)
        route_size = np.exp(rng.uniform(*np.log(_ROUTE_SIZE_RANGE)))
        return Layout(points, demands, int(max(np.ceil(route_size * demands.mean()), demands.max())))
