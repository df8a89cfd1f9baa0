"""Exact long-run costs of the lost-sales problem: the optimum by value iteration, and a policy's from its chain.

A state is the observation of `LostSales-v0`. None of this code is shared with the environment.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse, stats

from rlsuite.envs.inventory.lost_sales import LostSalesSettings

MAX_TABLE_SIZE = 8_000_000
"""The limit of the state-action pairs in value iteration, and of the transitions in a policy's chain."""
_MAX_ITERATIONS = 2000
_TOLERANCE = 1e-7
_TAIL_PROBABILITY = 1e-12
# Keeping a share of the previous iterate makes a periodic chain converge.
_DAMPING = 0.1


def get_demand_distribution(settings: LostSalesSettings, period_count: int = 1) -> Any:
    """Return the SciPy distribution of the total demand in `period_count` periods."""
    if settings.distribution == "poisson":
        return stats.poisson(settings.mean_demand * period_count)
    return stats.nbinom(period_count, 1 / (1 + settings.mean_demand))


def get_optimal_bounds(settings: LostSalesSettings) -> tuple[int, int]:
    """Return the highest stock position and the highest order of an optimal policy (Morton 1969)."""
    fractile = min(settings.penalty / (settings.penalty + settings.holding_cost), 1 - _TAIL_PROBABILITY)
    max_position = int(get_demand_distribution(settings, settings.lead_time + 1).ppf(fractile))
    return max_position, min(int(get_demand_distribution(settings).ppf(fractile)), settings.order_limit)


def is_solvable(settings: LostSalesSettings) -> bool:
    max_position, max_order = get_optimal_bounds(settings)
    row_size = max(max(max_order + 1, 2) ** settings.lead_time, max_position + 1)
    return (max_position + 1) * row_size <= MAX_TABLE_SIZE


def _compute_period_costs(settings: LostSalesSettings, max_stock: int) -> np.ndarray:
    """Return the expected cost of a period for each stock from 0 to `max_stock`."""
    stock = np.arange(max_stock + 1)
    leftover = np.cumsum(get_demand_distribution(settings).cdf(stock - 1))
    return settings.holding_cost * leftover + settings.penalty * (settings.mean_demand - stock + leftover)


def compute_optimal_cost(settings: LostSalesSettings) -> float | None:
    """Return the minimal cost per period, or None if the instance is too large."""
    if not is_solvable(settings):
        return None
    max_position, max_order = get_optimal_bounds(settings)
    stock, demand = np.arange(max_position + 1), get_demand_distribution(settings)
    # [stock, leftover]
    transitions = demand.pmf(stock[:, None] - stock)
    transitions[:, 0] = demand.sf(stock - 1)
    # [leftover, arrival]
    next_stock = np.minimum(stock[:, None] + np.arange(max_order + 1), max_position)
    # The table's axes are the stock, the orders in transit and the new order.
    shape = (max_position + 1, *[max_order + 1] * settings.lead_time)
    positions = sum(np.indices(shape, sparse=True), np.zeros(()))
    is_excluded = (positions > max_position) & (np.arange(max_order + 1) > 0)
    is_reachable = positions[..., 0] <= max_position
    costs = _compute_period_costs(settings, max_position).reshape(-1, *[1] * (settings.lead_time - 1))

    values = np.zeros(shape[:-1])
    for _ in range(_MAX_ITERATIONS):
        action_values = (transitions @ values[next_stock].reshape(len(stock), -1)).reshape(shape)
        action_values[is_excluded] = np.inf
        changes = costs + action_values.min(-1) - values
        # The extreme changes bracket the optimum (Odoni 1969).
        low, high = changes[is_reachable].min(), changes[is_reachable].max()
        if high - low <= _TOLERANCE * high:
            return float(low + high) / 2
        values += (1 - _DAMPING) * (changes - low)
    return None


def compute_policy_cost(settings: LostSalesSettings, select_orders: Callable[[np.ndarray], np.ndarray]) -> float | None:
    """Return the cost per period of a stateless policy, or None if its chain is too large or its stock drifts up."""
    demand = get_demand_distribution(settings)
    demands = np.arange(int(demand.isf(_TAIL_PROBABILITY)) + 1)
    max_stock = 4 * max(get_optimal_bounds(settings)[0], len(demands))
    shape = (max_stock + 1, *[settings.order_limit + 1] * (settings.lead_time - 1))
    if math.prod(shape) >= 2**62 or not (chain := _explore_states(shape, demands, select_orders)):
        return None
    keys, successor_keys = chain
    probabilities = np.tile(demand.pmf(demands) / demand.cdf(demands[-1]), len(keys))
    row_starts = np.arange(len(keys) + 1) * len(demands)
    columns = np.searchsorted(keys, successor_keys).ravel()
    transitions = sparse.csr_array((probabilities, columns, row_starts), shape=(len(keys), len(keys)))
    transitions.sum_duplicates()
    stock, shares, transposed = np.unravel_index(keys, shape)[0], (keys == 0).astype(float), transitions.T
    for _ in range(_MAX_ITERATIONS):
        changes = transposed @ shares - shares
        shares += (1 - _DAMPING) * changes
        if shares[stock == max_stock].sum() > _TOLERANCE:
            break
        if np.abs(changes).sum() <= _TOLERANCE:
            return float(shares @ _compute_period_costs(settings, max_stock)[stock])
    return None


def _explore_states(
    shape: tuple[int, ...], demands: np.ndarray, select_orders: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the sorted flat indices of the states that follow the empty one, and their successors [state, demand]."""
    keys = frontier = np.zeros(1, np.int64)
    successor_rounds = []
    stock_stride = math.prod(shape[1:])
    while frontier.size:
        if len(keys) * len(demands) > MAX_TABLE_SIZE:
            return None
        states = np.column_stack(np.unravel_index(frontier, shape))
        stock, arrivals, *in_transit = *states.T, select_orders(states.astype(np.float32))
        next_stock = np.minimum(np.maximum(stock[:, None] - demands, 0) + arrivals[:, None], shape[0] - 1)
        offsets = np.ravel_multi_index((np.zeros_like(stock), *in_transit), shape)
        successor_rounds.append(successors := next_stock * stock_stride + offsets[:, None])
        frontier = np.setdiff1d(successors, keys)
        keys = np.concatenate([keys, frontier])
    order = keys.argsort()
    return keys[order], np.concatenate(successor_rounds)[order]
