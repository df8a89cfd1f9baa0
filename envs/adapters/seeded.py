"""The base class of batches whose environments each take a seed of their own."""

from abc import abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from rlsuite.envs.batched import BatchedEnv, UnbatchedEnv

type EnvCreator = Callable[[], UnbatchedEnv]


class SeededBatch(BatchedEnv):
    """The seeds depend on this batch's generator alone, and so not on the process in which an environment runs."""

    _last_seeding_rng: np.random.Generator | None = None

    @abstractmethod
    def reset_envs(self, env_indices: np.ndarray, seeds: Sequence[int | None]) -> None:
        """Start new episodes in the environments `env_indices`."""

    def restart(self, env_indices: np.ndarray) -> None:
        seeds: Sequence[int | None] = [None] * len(env_indices)
        # Seeding is slow, so the environments are seeded only after the batch itself has been.
        if self._last_seeding_rng is not self.np_random:
            self._last_seeding_rng = self.np_random
            seeds = self.np_random.integers(2**31, size=len(env_indices)).tolist()
        self.reset_envs(env_indices, seeds)

    def restart_in_groups(self, group_size: int) -> None:
        if group_size == 1:
            return super().restart_in_groups(group_size)
        seeds = self.np_random.integers(2**31, size=self.num_envs).repeat(group_size)[: self.num_envs]
        self.reset_envs(np.arange(self.num_envs), seeds.tolist())
