"""The lost-sales problem with a lead time (Zipkin 2008), batched.

In each period the oldest order arrives, a new one is placed, and demand occurs. Demand beyond the stock is lost.

Observation: the stock on hand after the arrival, then the orders in transit, oldest first: `lead_time` numbers.
Action: the integer order, up to `max_order`.
Reward: minus `holding_cost` per unit left over, and minus `penalty` per unit lost.
Episode end: truncated after `periods`. An episode begins with no stock and no orders.
"""

import math
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from pydantic import Field

from rlsuite.core.spaces import Space
from rlsuite.envs.batched import Outcome
from rlsuite.envs.inventory.base import MAX_LEAD_TIME, InventoryEnv
from rlsuite.settings import Settings


class CostSettings(Settings):
    lead_time: int = Field(4, ge=1, le=MAX_LEAD_TIME, description="periods from an order to its arrival")
    penalty: float = Field(9, gt=0, le=1e9, description="the cost of a unit of lost demand")
    holding_cost: float = Field(1, gt=0, le=1e9, description="the cost of a unit that is left over after a period")


class LostSalesSettings(CostSettings):
    mean_demand: float = Field(5, ge=0.01, le=200)
    distribution: Literal["poisson", "geometric"] = "poisson"
    max_order: int | None = Field(None, ge=1, le=2000, description="default: six standard deviations above the mean")
    periods: int = Field(1000, ge=1, le=10_000)

    @property
    def demand_std(self) -> float:
        return math.sqrt(self.mean_demand * (1 if self.distribution == "poisson" else 1 + self.mean_demand))

    @property
    def order_limit(self) -> int:
        return self.max_order or math.ceil(self.mean_demand + 6 * self.demand_std) + 1


class LostSalesDynamics(InventoryEnv):
    """The stock and the costs, for any source of demand."""

    settings: Any
    row_state = (*InventoryEnv.row_state, "pipelines")
    has_terminal_period = False
    pipelines: np.ndarray
    """[env, lead_time]: the stock on hand, then the orders in transit."""

    def apply_orders(self, orders: np.ndarray) -> Outcome:
        demands, stock = self.get_current_demands(), self.pipelines[:, 0]
        filled = np.minimum(stock, demands)
        leftover = stock - filled
        self.pipelines = np.column_stack([self.pipelines[:, 1:], orders])
        self.pipelines[:, 0] += leftover
        costs = self.settings.holding_cost * leftover + self.settings.penalty * (demands - filled)
        return self.finish_period(-costs, demand=demands, filled=filled, stock=leftover, order=orders)


class LostSales(LostSalesDynamics):
    settings_class = LostSalesSettings
    settings: LostSalesSettings

    def build(self) -> tuple[Space, Space]:
        settings = self.settings
        self.allocate_demands(settings.periods)
        self.pipelines = np.zeros((self.num_envs, settings.lead_time))
        high = np.full(settings.lead_time, settings.order_limit, np.float32)
        high[0] *= settings.periods
        return spaces.Box(np.zeros_like(high), high), spaces.Discrete(settings.order_limit + 1)

    def restart(self, env_indices: np.ndarray) -> None:
        shape, mean = (len(env_indices), self.period_count), self.settings.mean_demand
        if self.settings.distribution == "poisson":
            self.demands[env_indices] = self.np_random.poisson(mean, shape)
        else:
            self.demands[env_indices] = self.np_random.geometric(1 / (1 + mean), shape) - 1
        self.pipelines[env_indices] = self.periods[env_indices] = 0

    def advance(self, actions: np.ndarray) -> Outcome:
        return self.apply_orders(actions.astype(float))

    def observe(self) -> np.ndarray:
        return self.pipelines.astype(np.float32)
