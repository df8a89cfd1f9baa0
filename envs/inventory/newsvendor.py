"""or-gym's multi-period newsvendor, batched. Each episode has its own prices and mean demand, and stock expires.

Observation: the price, unit cost, holding cost, lost-sales penalty and mean demand; the `lead_time` orders in transit,
    of which the first is sold in this period; and the share of the episode that has passed.
Action: the order, a real number. It is clipped to its bounds, and to what `max_inventory` leaves.
Reward: sales, minus the purchase cost, holding costs for what expires, and the penalty for lost demand.
Episode end: terminated after `step_limit` periods.
"""

from typing import Literal

import numpy as np
from gymnasium import spaces
from pydantic import Field

from rlsuite.core.spaces import Space
from rlsuite.envs.batched import Outcome
from rlsuite.envs.inventory.base import MAX_LEAD_TIME, InventoryEnv
from rlsuite.settings import Settings

PRICE, COST, HOLDING_COST, PENALTY, MEAN_DEMAND, FIRST_ORDER = range(6)
"""The columns of the observation."""


class NewsvendorSettings(Settings):
    lead_time: int = Field(5, ge=0, le=MAX_LEAD_TIME)
    max_inventory: float = Field(4000, gt=0, le=1e9, description="the limit of the orders in transit with the new one")
    max_order_quantity: float = Field(2000, gt=0, le=1e9)
    step_limit: int = Field(40, ge=1, le=1000)
    p_max: float = Field(100, ge=1, le=1e9, description="the highest price")
    h_max: float = Field(5, ge=0, le=1e9, description="the highest holding cost")
    k_max: float = Field(10, ge=0, le=1e9, description="the highest lost-sales penalty")
    mu_max: float = Field(200, gt=0, le=10_000, description="the highest mean demand")
    gamma: float = Field(1, gt=0, le=1, description="the purchase cost is multiplied by gamma ** lead_time")
    purchase_cost: Literal["or_gym", "per_unit"] = Field(
        "or_gym", description="or_gym: the unit cost times the order times the units that expire in this period"
    )


class Newsvendor(InventoryEnv):
    settings_class = NewsvendorSettings
    settings: NewsvendorSettings
    row_state = (*InventoryEnv.row_state, "parameters", "pipelines")

    def build(self) -> tuple[Space, Space]:
        settings = self.settings
        self.allocate_demands(settings.step_limit)
        self.parameters = np.zeros((self.num_envs, FIRST_ORDER))
        self.pipelines = np.zeros((self.num_envs, settings.lead_time))
        limits = [settings.p_max, settings.p_max, settings.h_max, settings.k_max, settings.mu_max]
        high = np.array([*limits, *[settings.max_order_quantity] * settings.lead_time, 1], np.float32)
        return spaces.Box(np.zeros_like(high), high), spaces.Box(0, settings.max_order_quantity, (1,))

    def restart(self, env_indices: np.ndarray) -> None:
        settings, fractions = self.settings, self.np_random.random((len(env_indices), FIRST_ORDER)).T
        prices = np.maximum(fractions[PRICE] * settings.p_max, 1)
        costs = np.maximum(fractions[COST] * prices, 1)
        holding_costs = fractions[HOLDING_COST] * np.minimum(costs, settings.h_max)
        penalties, means = fractions[PENALTY] * settings.k_max, fractions[MEAN_DEMAND] * settings.mu_max
        self.parameters[env_indices] = np.column_stack([prices, costs, holding_costs, penalties, means])
        self.demands[env_indices] = self.np_random.poisson(means[:, None], (len(env_indices), self.period_count))
        self.pipelines[env_indices] = self.periods[env_indices] = 0

    def advance(self, actions: np.ndarray) -> Outcome:
        settings, demands = self.settings, self.get_current_demands()
        prices, costs, holding_costs, penalties, _ = self.parameters.T
        limits = np.minimum(settings.max_inventory - self.pipelines.sum(1), settings.max_order_quantity)
        orders = np.maximum(np.minimum(actions[:, 0], limits), 0)
        pipelines = np.column_stack([self.pipelines, orders])
        stock, self.pipelines = pipelines[:, 0], pipelines[:, 1:]
        filled = np.minimum(stock, demands)
        expired = stock - filled
        purchases = costs * orders * settings.gamma**settings.lead_time
        if settings.purchase_cost == "or_gym":
            purchases *= expired
        rewards = prices * filled - purchases - holding_costs * expired - penalties * (demands - filled)
        return self.finish_period(rewards, demand=demands, filled=filled, stock=expired, order=orders)

    def observe(self) -> np.ndarray:
        return np.concatenate([self.parameters, self.pipelines, self.get_progress()[:, None]], 1, dtype=np.float32)
