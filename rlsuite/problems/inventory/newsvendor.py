"""`Newsvendor-v0`. Each episode has its own mean demand, so the rules' parameters are multiples of that."""

import numpy as np
from scipy import special

from rlsuite.core.number_format import format_number
from rlsuite.core.types import Metrics
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs.inventory.newsvendor import FIRST_ORDER, MEAN_DEMAND, NewsvendorSettings
from rlsuite.problems.inventory.problem import InventoryProblem
from rlsuite.problems.inventory.rules import Rule, make_classical_rules
from rlsuite.problems.presentation import ProblemDescription


def compute_optimal_orders(settings: NewsvendorSettings, parameters: np.ndarray) -> np.ndarray:
    """Return [episode]: the order with the highest expected profit, for the observations' first columns.

    Stock expires, so each order is a problem of its own. Its profit is a concave quadratic between two integers.
    """
    prices, costs, holding_costs, penalties, means = parameters.astype(float).T[:, :, None]
    costs = costs * settings.gamma**settings.lead_time
    max_order = min(settings.max_order_quantity, means.max() + 8 * np.sqrt(means.max()) + 8)
    floors = np.arange(np.ceil(max_order))
    # From a floor to the next, the expected expiry is `slopes * order - offsets`.
    slopes = special.pdtr(floors, means)
    offsets = slopes * floors - (slopes.cumsum(1) - slopes)
    margins, expiry_costs = prices + penalties, prices + penalties + holding_costs
    if settings.purchase_cost == "or_gym":
        linear, quadratic = margins - expiry_costs * slopes + costs * offsets, costs * slopes
    else:
        linear, quadratic = margins - expiry_costs * slopes - costs, np.zeros_like(slopes)
    orders = np.clip(linear / np.maximum(2 * quadratic, 1e-100), floors, np.minimum(floors + 1, max_order))
    profits = linear * orders - quadratic * orders**2 + expiry_costs * offsets
    return orders[np.arange(len(orders)), profits.argmax(1)]


class NewsvendorProblem(InventoryProblem):
    settings: NewsvendorSettings
    description = ProblemDescription("Newsvendor", "profit", "demand sequences", has_natural_zero=True)
    tuning_episode_count = 500

    def make_rules(self) -> dict[str, Rule]:
        def get_means(observations: np.ndarray) -> np.ndarray:
            return np.maximum(observations[:, MEAN_DEMAND, None], 1e-9)

        def order_safety_stock(observations: np.ndarray, parameters: np.ndarray) -> np.ndarray:
            means = get_means(observations)
            return self._stop_late_orders(observations, parameters[:, :1] * means + parameters[:, 1:] * np.sqrt(means))

        rules = make_classical_rules(
            lambda observations: observations[:, FIRST_ORDER:-1].sum(1, keepdims=True) / get_means(observations),
            lambda observations, orders: self._stop_late_orders(observations, orders * get_means(observations)),
            [(0, 2 * self.settings.lead_time + 2)],
            [(0, 2)],
            is_integer=False,
        )
        return rules | {"safety_stock": Rule(order_safety_stock, [(0.5, 1.5), (-4, 4)], is_integer=False)}

    def _stop_late_orders(self, observations: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """An order that would arrive after the last period can only cost money."""
        settings = self.settings
        arrival_periods = np.rint(observations[:, -1:] * settings.step_limit) + settings.lead_time
        return np.clip(orders, 0, settings.max_order_quantity) * (arrival_periods < settings.step_limit)

    def compute_limits(self, seed: int) -> dict[str, float]:
        with self.make_env(final=True) as env:
            parameters = env.reset(seed=seed)[0][:, :FIRST_ORDER]
        chunks = np.array_split(parameters, len(parameters) // 100 + 1)
        orders = np.concatenate([compute_optimal_orders(self.settings, chunk) for chunk in chunks])[:, None]
        # A limit on the orders in transit couples the periods.
        if orders.max() * (self.settings.lead_time + 1) > self.settings.max_inventory:
            return {}
        policy = make_rule_policy(lambda observations: self._stop_late_orders(observations, orders))
        with self.make_env(final=True) as env:
            return {"optimum": float(self.run_policy(env, policy, seed, final=True).returns.mean())}

    def print_limits(self, metrics: Metrics) -> None:
        if (optimum := metrics["references"].get("optimum")) is not None:
            gap = format_number(optimum - metrics["score"])
            print(f"The optimal orders earn {format_number(optimum)} on the same demand, {gap} more than the policy.")
