"""A one-dimensional corridor with the goal at a random end, batched.

Observation: the position, from -1 at the left end to 1 at the right, and the goal's side: 1 for right, -1 for left.
Action: 0 steps left and 1 steps right.
Reward: +1 at the goal, -1 at the other end, and -0.01 for any other step.
Episode end: terminated at either end; truncated after `max_steps`. Episodes start in any cell but the ends.
"""

import numpy as np
from gymnasium import spaces
from pydantic import Field

from rlsuite.core.spaces import Space
from rlsuite.envs.batched import BatchedEnv, Outcome
from rlsuite.settings import Settings


class CorridorSettings(Settings):
    length: int = Field(7, ge=3, le=10_000, description="cells, both ends included")
    max_steps: int = Field(20, ge=1, le=100_000)


class Corridor(BatchedEnv):
    settings_class = CorridorSettings
    settings: CorridorSettings
    episode_metrics = ("solved",)
    row_state = ("_positions", "_goal_sides", "_step_counts")

    def build(self) -> tuple[Space, Space]:
        self._positions, self._goal_sides, self._step_counts = np.zeros((3, self.num_envs), np.int64)
        return spaces.Box(-1, 1, (2,), np.float32), spaces.Discrete(2)

    def restart(self, env_indices: np.ndarray) -> None:
        state_count = count_initial_states(self.settings.length)
        self._set_initial_states(env_indices, self.np_random.integers(state_count, size=len(env_indices)))

    def reset_to_all_initial_states(self) -> None:
        """Reset environment `i` to the `i`th pair of start position and goal side, cyclically."""
        env_indices = np.arange(self.num_envs)
        self._set_initial_states(env_indices, env_indices % count_initial_states(self.settings.length))

    def _set_initial_states(self, env_indices: np.ndarray, state_indices: np.ndarray) -> None:
        self._positions[env_indices] = 1 + state_indices // 2
        self._goal_sides[env_indices] = 2 * (state_indices % 2) - 1
        self._step_counts[env_indices] = 0

    def advance(self, actions: np.ndarray) -> Outcome:
        right_end = self.settings.length - 1
        self._positions = np.clip(self._positions + np.where(actions == 1, 1, -1), 0, right_end)
        self._step_counts += 1
        reached_sides = (self._positions == right_end).astype(np.int64) - (self._positions == 0)
        terminated = reached_sides != 0
        truncated = ~terminated & (self._step_counts >= self.settings.max_steps)
        rewards = np.where(terminated, reached_sides * self._goal_sides, -0.01)
        return Outcome(rewards, terminated, truncated, {"solved": rewards > 0})

    def observe(self) -> np.ndarray:
        positions = 2 * self._positions / (self.settings.length - 1) - 1
        return np.stack([positions, self._goal_sides], axis=1).astype(np.float32)


def count_initial_states(length: int) -> int:
    """Return the number of pairs of start position and goal side in a corridor of `length` cells."""
    return 2 * (length - 2)
