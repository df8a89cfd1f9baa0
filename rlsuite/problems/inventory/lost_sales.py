"""`LostSales-v0`, scored by its cost per period beside the exact optimum."""

import numpy as np

from rlsuite.core.number_format import format_number
from rlsuite.core.types import Metrics, PolicyFunction
from rlsuite.envs.inventory.lost_sales import LostSalesSettings
from rlsuite.problems.inventory import markov_chain
from rlsuite.problems.inventory.problem import InventoryProblem
from rlsuite.problems.inventory.rules import Rule, make_classical_rules
from rlsuite.problems.presentation import ProblemDescription
from rlsuite.problems.user_rules import UserRule


class LostSalesProblem(InventoryProblem):
    settings: LostSalesSettings
    description = ProblemDescription(
        "Lost-sales inventory", "cost per period", "demand sequences", is_cost=True, has_natural_zero=True
    )
    tuning_episode_count = 100

    @property
    def warm_up_periods(self) -> int:
        return min(5 * (self.settings.lead_time + 1), self.settings.periods // 2)

    def make_rules(self) -> dict[str, Rule]:
        order_limit = self.settings.order_limit
        # Under a tight cap the best level exceeds the optimal policy's highest position.
        max_level = round(1.25 * markov_chain.get_optimal_bounds(self.settings)[0]) + 2
        return make_classical_rules(
            lambda observations: observations.sum(1, keepdims=True),
            lambda _, orders: np.minimum(orders[:, 0], order_limit).astype(np.int64),
            [(0, max_level)],
            [(0, order_limit)],
        )

    def compute_limits(self, seed: int) -> dict[str, float]:
        cost = markov_chain.compute_optimal_cost(self.settings)
        return {} if cost is None else {"optimum": -cost}

    def compute_exact_score(self, policy: PolicyFunction) -> float | None:
        # A user's rule and a network with memory may depend on more than the observation.
        if isinstance(policy, UserRule) or not markov_chain.is_solvable(self.settings):
            return None
        if policy(np.zeros((1, self.settings.lead_time), np.float32), None, np.ones(1, bool))[1] is not None:
            return None
        cost = markov_chain.compute_policy_cost(
            self.settings, lambda states: policy(states, None, np.ones(len(states), bool))[0]
        )
        return None if cost is None else -cost

    def print_limits(self, metrics: Metrics) -> None:
        if (optimum := metrics["references"].get("optimum")) is None:
            print("The instance is too large for value iteration, so its optimum is unknown.")
            return
        print(f"Optimal cost by value iteration: {format_number(-optimum, 5)}. Exact costs, free of sampling error:")
        for name, details in {"policy": metrics, **metrics["references"]["details"]}.items():
            if (score := details["exact_score"]) is not None:
                gap = max(score / optimum - 1, 0)
                print(f"  {name.replace('_', ' ')}: {format_number(-score, 5)}, {gap:.2%} above the optimum")
