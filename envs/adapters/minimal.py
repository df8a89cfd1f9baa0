"""An environment that declares only `obs_dim` and `n_actions`, as a `gymnasium.Env`."""

from typing import Protocol

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from rlsuite.envs.adapters.step_values import to_number
from rlsuite.envs.batched import Info
from rlsuite.errors import InputError


class MinimalEnv(Protocol):
    obs_dim: int
    n_actions: int

    def reset(self) -> ArrayLike:
        """Return the first observation, which has `obs_dim` entries."""

    def step(self, action: int) -> tuple[ArrayLike, float, bool]:
        """Return `(observation, reward, done)`."""


class MinimalEnvAdapter(gymnasium.Env):
    """Flattens the observations of `env` into an unbounded `Box`, and truncates after `max_episode_steps`."""

    def __init__(self, env: MinimalEnv, max_episode_steps: int) -> None:
        self._env, self._max_episode_steps = env, max_episode_steps
        self._step_count = 0
        self.metadata = {"name": type(env).__name__}
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (env.obs_dim,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(env.n_actions)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        self._step_count = 0
        return self._flatten_observation(self._env.reset()), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, Info]:
        observation, reward, done = self._env.step(action)
        self._step_count += 1
        truncated = self._step_count >= self._max_episode_steps
        reward, terminated = to_number(reward, "the reward"), bool(to_number(done, "done"))
        return self._flatten_observation(observation), reward, terminated, truncated, {}

    def _flatten_observation(self, observation: ArrayLike) -> np.ndarray:
        array = np.asarray(observation).astype(np.float32).ravel()
        if len(array) != self._env.obs_dim:
            raise InputError(f"{self.metadata['name']} has obs_dim={self._env.obs_dim} but showed {len(array)} numbers")
        return array
