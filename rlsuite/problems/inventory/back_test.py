"""`DemandHistory-v0`: everything is tuned on the earlier part of a history, and scored by replaying the later part."""

import numpy as np

from rlsuite.core.types import EnvConfig
from rlsuite.envs import make_vector_env
from rlsuite.envs.batched import BatchedEnv
from rlsuite.envs.inventory.history import HistorySettings
from rlsuite.problems.inventory.problem import InventoryProblem
from rlsuite.problems.inventory.rules import Rule, make_classical_rules
from rlsuite.problems.presentation import ProblemDescription

_MIN_BLOCK_PERIODS = 14


class BackTestProblem(InventoryProblem):
    settings: HistorySettings
    description = ProblemDescription(
        "Inventory back-test", "cost per period", "blocks of periods", is_cost=True, has_natural_zero=True
    )
    tuning_episode_count = 1

    @property
    def warm_up_periods(self) -> int:
        return self.settings.warm_up_periods

    @property
    def test_period_count(self) -> int:
        return len(self.settings.history) - self.settings.split_period

    def make_env(self, final: bool) -> BatchedEnv:
        return self.make_plot_env() if final else super().make_env(final)

    def make_plot_env(self) -> BatchedEnv:
        return make_vector_env(self.env, 1, self.env_config | {"part": "later"})

    def get_tuning_config(self) -> EnvConfig:
        return self.env_config | {"part": "earlier"}

    def count_blocks(self, final: bool) -> int:
        """Costs within a lead time of each other are correlated, so the samples of an interval are long blocks."""
        block_periods = max(_MIN_BLOCK_PERIODS, 2 * (self.settings.lead_time + 1))
        return max(self.test_period_count // block_periods, 1) if final else 1

    def describe_episodes(self) -> str:
        return f"back-test on the last {self.test_period_count:,} periods"

    def make_rules(self) -> dict[str, Rule]:
        lead_time = self.settings.lead_time
        max_demand = int(max(self.settings.history[: self.settings.split_period])) + 1

        def order_up_to_forecast(observations: np.ndarray, parameters: np.ndarray) -> np.ndarray:
            """The parameters are the safety stock, and the cap's excess over the forecast at arrival, in units."""
            pipelines, forecasts = observations[:, :lead_time], observations[:, lead_time : 2 * lead_time + 1]
            shortfalls = forecasts.sum(1) + parameters[:, 0] - pipelines.sum(1)
            return np.maximum(np.minimum(shortfalls, forecasts[:, -1] + parameters[:, 1]), 0)[:, None]

        rules = make_classical_rules(
            lambda observations: observations[:, :lead_time].sum(1, keepdims=True) * observations[:, -1:],
            lambda observations, orders: orders / observations[:, -1:],
            [(0, max_demand * (lead_time + 1))],
            [(0, 2 * max_demand)],
        )
        bounds = [(-1.0 - lead_time, 5.0 + lead_time), (-1.0, 5.0)]
        return rules | {"forecast_base_stock": Rule(order_up_to_forecast, bounds, is_integer=False)}
