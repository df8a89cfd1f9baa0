import numpy as np
import pytest

from rlsuite.envs.adapters.minimal import MinimalEnvAdapter
from rlsuite.errors import InputError


class ConstantEnv:
    obs_dim, n_actions = 2, 3

    def reset(self):
        return [[100], [-5]]

    def step(self, action):
        return self.reset(), action, False


def test_observations_are_flattened_unscaled_and_episodes_are_truncated():
    env = MinimalEnvAdapter(ConstantEnv(), max_episode_steps=2)
    for _ in range(2):
        observation, _ = env.reset()
        assert (observation.tolist(), observation.dtype) == ([100, -5], np.float32)
        assert observation in env.observation_space
        assert [env.step(2)[1:4] for _ in range(2)] == [(2.0, False, False), (2.0, False, True)]


def test_observation_size_must_equal_obs_dim():
    env = ConstantEnv()
    env.obs_dim = 3
    with pytest.raises(InputError, match="ConstantEnv has obs_dim=3 but showed 2"):
        MinimalEnvAdapter(env, 10).reset()
