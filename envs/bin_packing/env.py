"""or-gym's online bin packing, batched. One item arrives per step, and must be packed immediately.

Observation: `action_mask`, `avail_actions` (ones) and `state`; with `mask=False`, the state alone. The state is the
    number of open bins at each level from 0 to `bin_capacity - 1`, the item's size, and the remaining steps. A bin's
    level is the total size of its items. Full bins are not counted, and the count at level 0 is always 0.
Action: the level of the bin that takes the item. 0 opens a new bin.
Mask: 1 for action 0, and for each level that has a bin in which the item fits.
Reward: minus the change in the free space of all open bins, so the return is minus their final free space.
Episode end: terminated after `step_limit` items.
Illegal action: packs nothing, earns -100 plus the previous reward, sets `info["illegal_action"]` and terminates.
"""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

from rlsuite.core.spaces import Space
from rlsuite.core.types import ArrayTree, EnvConfig
from rlsuite.envs.batched import BatchedEnv, Outcome
from rlsuite.envs.bin_packing.settings import BinPackingSettings
from rlsuite.envs.observations import make_masked_observation, make_masked_space

FAILURE_REWARD = -100
COUNTS, ITEM_SIZE, REMAINING_STEPS = slice(-2), -2, -1
"""The entries of the state."""

_SMALL = {"bin_capacity": 9, "item_sizes": (2, 3), "step_limit": 100}
_LARGE = {"bin_capacity": 100, "item_sizes": range(1, 10), "step_limit": 1000}


class BinPacking(BatchedEnv):
    settings_class = BinPackingSettings
    settings: BinPackingSettings
    default_config: ClassVar[EnvConfig]
    episode_metrics = ("completed", "bins")
    row_state = ("items", "_counts", "_step_counts", "_bin_counts", "_previous_rewards")

    def __init__(
        self, num_envs: int, env_config: Mapping[str, object], autoreset: AutoresetMode = AutoresetMode.DISABLED
    ) -> None:
        super().__init__(num_envs, {**self.default_config, **env_config}, autoreset)

    def build(self) -> tuple[Space, Space]:
        capacity, step_limit = self.settings.bin_capacity, self.settings.step_limit
        self.items = np.zeros((self.num_envs, step_limit + 1), np.int16)
        """[env, step]: the sizes. The last one appears in the final observation only."""
        self._counts = np.zeros((self.num_envs, capacity + 1), np.int16)
        """[env, level]: the last column has the full bins."""
        self._step_counts, self._bin_counts, self._previous_rewards = np.zeros((3, self.num_envs), np.int64)
        self._env_indices, self._levels = np.arange(self.num_envs), np.arange(capacity, dtype=np.int16)
        high = [step_limit] * capacity + [max(self.settings.item_sizes), step_limit]
        state_space = spaces.Box(0, np.array(high, np.float32))
        observation_space = make_masked_space(state_space, capacity) if self.settings.mask else state_space
        return observation_space, spaces.Discrete(capacity)

    def restart(self, env_indices: np.ndarray) -> None:
        sizes, probabilities = np.array(self.settings.item_sizes, np.int16), np.array(self.settings.item_probs)
        shape = len(env_indices), self.items.shape[1]
        self.items[env_indices] = self.np_random.choice(sizes, shape, p=probabilities / probabilities.sum())
        self._counts[env_indices] = 0
        self._step_counts[env_indices] = self._bin_counts[env_indices] = self._previous_rewards[env_indices] = 0

    def advance(self, actions: np.ndarray) -> Outcome:
        capacity, step_limit = self.settings.bin_capacity, self.settings.step_limit
        sizes, opens_bin = self.items[self._env_indices, self._step_counts], actions == 0
        new_levels = actions + sizes
        packed = opens_bin | ((self._counts[self._env_indices, actions] > 0) & (new_levels <= capacity))
        self._counts[self._env_indices, actions] -= packed & ~opens_bin
        self._counts[self._env_indices, np.minimum(new_levels, capacity)] += packed
        self._bin_counts = self._bin_counts + opens_bin
        rewards = np.where(packed, sizes - capacity * opens_bin, FAILURE_REWARD + self._previous_rewards)
        self._previous_rewards = rewards

        self._step_counts = np.minimum(self._step_counts + 1, step_limit)
        completed = packed & (self._step_counts == step_limit)
        terminated = ~packed | completed
        info = {"illegal_action": ~packed, "completed": completed, "bins": self._bin_counts.copy()}
        return Outcome(rewards.astype(np.float64), terminated, np.zeros_like(terminated), info)

    def observe(self) -> ArrayTree:
        capacity, counts = self.settings.bin_capacity, self._counts[:, :-1]
        sizes = self.items[self._env_indices, self._step_counts]
        states = np.empty((self.num_envs, capacity + 2), np.float32)
        states[:, COUNTS], states[:, ITEM_SIZE] = counts, sizes
        states[:, REMAINING_STEPS] = self.settings.step_limit - self._step_counts
        if not self.settings.mask:
            return states
        action_mask = (counts > 0) & (self._levels <= capacity - sizes[:, None])
        action_mask[:, 0] = True
        return make_masked_observation(states, action_mask)


class SmallLinearWaste(BinPacking):
    default_config = _SMALL | {"item_probs": (0.8, 0.2)}


class LargeBoundedWaste(BinPacking):
    default_config = _LARGE | {"item_probs": (0.14, 0.1, 0.06, 0.13, 0.11, 0.13, 0.03, 0.11, 0.19)}


class SmallPerfectlyPackable(BinPacking):
    default_config = _SMALL | {"item_probs": (0.75, 0.25)}


class LargePerfectlyPackable(BinPacking):
    default_config = _LARGE | {"item_probs": (0.06, 0.11, 0.11, 0.22, 0, 0.11, 0.06, 0, 0.33)}


class SmallBoundedWaste(BinPacking):
    default_config = _SMALL | {"item_probs": (0.5, 0.5)}


class LargeLinearWaste(BinPacking):
    default_config = _LARGE | {"item_probs": (0, 0, 0, 1 / 3, 0, 0, 0, 0, 2 / 3)}
