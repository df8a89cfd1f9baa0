"""or-gym's online knapsack, batched. Each step offers a random item, with probability proportional to its limit.

Observation: `action_mask`, `avail_actions` (ones) and `state`; with `mask=False`, the state alone. The state is the
    load, then the offered item's index, weight and value, and with `observe_remaining_steps` the remaining offers.
Action: 0 rejects the item and 1 packs it.
Mask: packing is allowed if the item fits.
Reward: the packed item's value.
Episode end: terminated when the knapsack is exactly full (if `end_when_full`), or after `step_limit` offers.
Illegal action: packs nothing, earns `over_packed_penalty`, sets `info["illegal_action"]` and ends the episode.
"""

import numpy as np
from gymnasium import spaces
from pydantic import Field

from rlsuite.core.spaces import Space, get_state_space
from rlsuite.core.types import ArrayTree
from rlsuite.envs.batched import Outcome
from rlsuite.envs.knapsack.env import VALUES, WEIGHTS, BoundedKnapsack
from rlsuite.envs.knapsack.settings import KnapsackSettings
from rlsuite.envs.observations import make_masked_observation, make_masked_space
from rlsuite.errors import InputError

WEIGHT, VALUE = 2, 3
"""The offered item's entries of the state."""


class OnlineKnapsackSettings(KnapsackSettings):
    step_limit: int = Field(50, ge=1, le=100_000, description="offers per episode")
    observe_remaining_steps: bool = Field(False, description="append the number of remaining offers to the state")
    end_when_full: bool = Field(True, description="false: all episodes last step_limit steps, as PPO's groups need")


class OnlineKnapsack(BoundedKnapsack):
    settings_class = OnlineKnapsackSettings
    settings: OnlineKnapsackSettings
    row_state = (*BoundedKnapsack.row_state, "offers", "_step_counts")

    def build(self) -> tuple[Space, Space]:
        offline_space, _ = super().build()
        if not self._limits.any():
            raise InputError("item_limits are all 0, so no item can be offered")
        self.offers = np.zeros((self.num_envs, self.settings.step_limit + 1), np.int64)
        """[env, step]: the offered item's index."""
        self._step_counts = np.zeros(self.num_envs, np.int64)
        table_high = get_state_space(offline_space).high
        high = [table_high[WEIGHTS, -1], len(self._limits), table_high[WEIGHTS, 0], table_high[VALUES, 0]]
        if self.settings.observe_remaining_steps:
            high.append(self.settings.step_limit)
        state_space = spaces.Box(0, np.array(high, np.float32))
        return make_masked_space(state_space, 2) if self.settings.mask else state_space, spaces.Discrete(2)

    def restart(self, env_indices: np.ndarray) -> None:
        super().restart(env_indices)
        probabilities = self._limits / self._limits.sum(dtype=float)
        shape = len(env_indices), self.offers.shape[1]
        self.offers[env_indices] = self.np_random.choice(len(probabilities), shape, p=probabilities)
        self._step_counts[env_indices] = 0

    def _get_offers(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the offered items [env], and whether they fit."""
        items = self.offers[self._env_indices, self._step_counts]
        return items, self._weights[self._env_indices, items] <= self._remaining_capacity

    def advance(self, actions: np.ndarray) -> Outcome:
        items, fits = self._get_offers()
        packed, illegal = (actions == 1) & fits, (actions == 1) & ~fits
        self._add_load(self._env_indices[packed], items[packed])
        self._step_counts = np.minimum(self._step_counts + 1, self.settings.step_limit)
        is_full = packed & (self._remaining_capacity == 0) & self.settings.end_when_full
        terminated = illegal | is_full | (self._step_counts == self.settings.step_limit)
        info = {"packed": packed, "illegal_action": illegal}
        return Outcome(self._compute_rewards(items, packed, illegal), terminated, np.zeros_like(terminated), info)

    def observe(self) -> ArrayTree:
        items, fits = self._get_offers()
        weights, values, _ = self._state_table[self._env_indices, :, items].T
        entries = [self._state_table[:, VALUES, -1], items, weights, values]
        if self.settings.observe_remaining_steps:
            entries.append(self.settings.step_limit - self._step_counts)
        states = np.stack(entries, axis=1).astype(np.float32)
        if not self.settings.mask:
            return states
        return make_masked_observation(states, np.stack([np.ones_like(fits), fits], axis=1))
