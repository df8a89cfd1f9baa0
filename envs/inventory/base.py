"""What the inventory environments share. Each draws an episode's demands when it begins, so copies meet the same ones.

`info` has each period's `demand`, the part of it that was `filled` at once, the `stock` that is left over, and the
`order` of the stage that serves customers.
"""

from typing import ClassVar

import numpy as np

from rlsuite.envs.batched import BatchedEnv, Outcome

MAX_LEAD_TIME = 100


class InventoryEnv(BatchedEnv):
    row_state: ClassVar[tuple[str, ...]] = ("demands", "periods")
    has_terminal_period: ClassVar[bool] = True
    """Whether the problem ends with the episode. Otherwise the episode is truncated."""

    def allocate_demands(self, period_count: int) -> None:
        self.demands = np.zeros((self.num_envs, period_count), np.float32)
        """[env, period]"""
        self.periods = np.zeros(self.num_envs, np.int64)
        """The index of each environment's current period."""
        self._env_indices = np.arange(self.num_envs)

    @property
    def period_count(self) -> int:
        return self.demands.shape[1]

    def get_current_demands(self) -> np.ndarray:
        return self.demands[self._env_indices, np.minimum(self.periods, self.period_count - 1)].astype(float)

    def get_progress(self) -> np.ndarray:
        """Return [env]: the share of the episode that has passed."""
        return np.minimum(self.periods / self.period_count, 1)

    def finish_period(self, rewards: np.ndarray, **info: np.ndarray) -> Outcome:
        self.periods = self.periods + 1
        done = self.periods >= self.period_count
        if self.has_terminal_period:
            return Outcome(rewards, done, np.zeros_like(done), info)
        return Outcome(rewards, np.zeros_like(done), done, info)
