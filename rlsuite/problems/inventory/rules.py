"""Classical ordering rules, and the search that tunes their parameters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rlsuite.core.types import PolicyFunction
from rlsuite.data.policies import make_rule_policy

_POPULATION_PER_PARAMETER, _GENERATIONS_PER_PARAMETER = 8, 12

type Bounds = list[tuple[float, float]]
type OrderFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps observations [env, size] and parameters [env, parameter] to actions."""


class Rule(NamedTuple):
    select_actions: OrderFunction
    bounds: Bounds
    is_integer: bool = True

    def make_policy(self, parameters: np.ndarray) -> PolicyFunction:
        """`parameters` is [env, parameter], or [1, parameter] for all environments."""
        return make_rule_policy(lambda observations: self.select_actions(observations, parameters))


def make_classical_rules(
    get_positions: Callable[[np.ndarray], np.ndarray],
    to_actions: Callable[[np.ndarray, np.ndarray], np.ndarray],
    level_bounds: Bounds,
    order_bounds: Bounds,
    is_integer: bool = True,
) -> dict[str, Rule]:
    """Return base-stock, capped base-stock and constant orders, with one level or order for each stage.

    `get_positions(observations)` is the stock plus the orders in transit, and `to_actions(observations, orders)` turns
    non-negative orders into legal actions. Both are [env, stage].
    """
    stage_count = len(level_bounds)

    def order_up_to(observations: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        levels, caps = parameters[:, :stage_count], parameters[:, stage_count:]
        orders = np.maximum(levels - get_positions(observations), 0)
        return to_actions(observations, np.minimum(orders, caps) if caps.size else orders)

    def order_constant(observations: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        return to_actions(observations, np.broadcast_to(parameters, (len(observations), stage_count)))

    return {
        "base_stock": Rule(order_up_to, level_bounds, is_integer),
        "capped_base_stock": Rule(order_up_to, level_bounds + order_bounds, is_integer),
        "constant_order": Rule(order_constant, order_bounds, is_integer),
    }


def tune_rule(
    rule: Rule, score_candidates: Callable[[np.ndarray], np.ndarray], initial: np.ndarray | None = None
) -> np.ndarray:
    """Return the best parameters found. `score_candidates` maps [candidate, parameter] to repeatable scores."""
    # Its import takes longer than a short evaluation.
    from scipy.optimize import differential_evolution

    scores: dict[tuple[float, ...], float] = {}

    def compute_costs(population: np.ndarray) -> np.ndarray:
        candidates = list(map(tuple, population.T.tolist()))
        if unscored := sorted(set(candidates) - scores.keys()):
            scores.update(zip(unscored, score_candidates(np.array(unscored)), strict=True))
        return -np.array([scores[candidate] for candidate in candidates])

    size = len(rule.bounds)
    best = differential_evolution(
        compute_costs,
        rule.bounds,
        maxiter=_GENERATIONS_PER_PARAMETER * min(size, 6),
        popsize=max(_POPULATION_PER_PARAMETER * min(size, 6) // size, 16 // size),
        tol=1e-5,
        rng=0,
        polish=False,
        updating="deferred",
        x0=initial,
        integrality=[rule.is_integer] * size,
        vectorized=True,
    ).x
    # The population can collapse one step away from the best integers.
    moves = np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    while rule.is_integer:
        neighbours = np.clip(best + moves, *np.transpose(rule.bounds))
        if not (index := compute_costs(neighbours.T).argmin()):
            break
        best = neighbours[index]
    return best
