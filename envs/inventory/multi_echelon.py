"""or-gym's serial supply chain, batched. Stage 0 is the retailer, and the last stage has unlimited raw material.

In each period every other stage orders from the next, which ships what its stock and capacity allow. Then earlier
shipments arrive, and demand occurs.

Observation: see `ObservationLayout`. It begins with or-gym's.
Action: each stage's order, clipped to its bounds and rounded down.
Reward: the whole chain's profit, times `alpha ** period`.
Episode end: terminated after `periods`.
"""

from typing import NamedTuple, Self

import numpy as np
from gymnasium import spaces

from rlsuite.core.spaces import Space
from rlsuite.envs.batched import Outcome
from rlsuite.envs.inventory.base import InventoryEnv
from rlsuite.envs.inventory.multi_echelon_settings import BacklogSettings, MultiEchelonSettings


class ObservationLayout(NamedTuple):
    """The columns of each part of the observation."""

    stock: slice
    orders: slice
    """[period, stage], flattened: the orders of the last `max(L)` periods, oldest first, as they were requested."""
    shipments: slice
    """For one stage after another, the `L[stage]` shipments in transit, oldest first."""
    backlog: slice
    """What each stage owes, the last one included."""
    progress: slice

    @classmethod
    def from_settings(cls, settings: MultiEchelonSettings) -> Self:
        stage_count = len(settings.I0)
        sizes = [stage_count, stage_count * max(settings.L), sum(settings.L), stage_count + 1, 1]
        return cls(*(slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes).tolist(), strict=True)))


class MultiEchelon(InventoryEnv):
    settings_class = MultiEchelonSettings
    settings: MultiEchelonSettings
    row_state = (*InventoryEnv.row_state, "_states")

    def build(self) -> tuple[Space, Space]:
        settings = self.settings
        self.allocate_demands(settings.periods)
        self._layout = layout = ObservationLayout.from_settings(settings)
        self._states = np.zeros((self.num_envs, layout.progress.stop), np.float32)
        self._capacities, lead_times = np.array(settings.c, np.float32), np.array(settings.L)
        # A stage without a lead time has no columns, and receives its shipment at once.
        self._delayed_stages = np.flatnonzero(lead_times)
        ends = layout.shipments.start + lead_times.cumsum()[self._delayed_stages]
        self._oldest_columns, self._newest_columns = ends - lead_times[self._delayed_stages], ends - 1
        # Payments between stages cancel, so only the retail price and the last stage's cost remain.
        self._holding_costs, self._penalties = np.array(settings.h), np.array(settings.k)

        high = np.ones(layout.progress.stop, np.float32)
        high[layout.stock] = settings.I0 + settings.periods * self._capacities
        high[layout.orders] = np.tile(self._capacities, max(settings.L))
        high[layout.shipments] = self._capacities.repeat(lead_times)
        high[layout.backlog] = [np.finfo(np.float32).max, *(settings.periods * self._capacities)]
        capacities = self._capacities.astype(np.int16)
        return spaces.Box(np.zeros_like(high), high), spaces.Box(np.zeros_like(capacities), capacities, dtype=np.int16)

    def restart(self, env_indices: np.ndarray) -> None:
        rng = np.random.default_rng([self.settings.seed_int, int(self.np_random.integers(2**63))])
        self.demands[env_indices] = self.settings.sample_demands(rng, len(env_indices))
        self._states[env_indices] = self.periods[env_indices] = 0
        self._states[env_indices, self._layout.stock] = self.settings.I0

    def advance(self, actions: np.ndarray) -> Outcome:
        settings, layout, states, demands = self.settings, self._layout, self._states, self.get_current_demands()
        orders = np.floor(np.minimum(np.maximum(actions, 0), self._capacities))
        stock = states[:, layout.stock]
        requests = np.column_stack([demands, orders]) + states[:, layout.backlog]
        deliveries = requests.copy()
        shipments = deliveries[:, 1:]
        np.minimum(shipments, self._capacities, out=shipments)
        np.minimum(shipments[:, :-1], stock[:, 1:], out=shipments[:, :-1])

        arrivals = shipments.copy()
        arrivals[:, self._delayed_stages] = states[:, self._oldest_columns]
        stock += arrivals
        deliveries[:, 0] = np.minimum(requests[:, 0], stock[:, 0])
        stock -= deliveries[:, :-1]
        unfilled = requests - deliveries
        states[:, layout.backlog] = unfilled if settings.backlog else 0
        if self._delayed_stages.size:
            order_log, in_transit = states[:, layout.orders], states[:, layout.shipments]
            order_log[:] = np.hstack([order_log[:, orders.shape[1] :], orders])
            in_transit[:, :-1] = in_transit[:, 1:]
            states[:, self._newest_columns] = shipments[:, self._delayed_stages]

        costs = settings.r[-1] * shipments[:, -1] + unfilled @ self._penalties + stock @ self._holding_costs
        rewards = settings.alpha**self.periods * (settings.p * deliveries[:, 0] - costs)
        # Backlogged demand is served first.
        filled = np.maximum(demands - unfilled[:, 0], 0)
        outcome = self.finish_period(rewards, demand=demands, filled=filled, stock=stock.sum(1), order=orders[:, 0])
        states[:, -1] = self.get_progress()
        return outcome

    def observe(self) -> np.ndarray:
        return self._states.copy()


class BacklogMultiEchelon(MultiEchelon):
    settings_class = BacklogSettings
