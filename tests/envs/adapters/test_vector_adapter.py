"""Third-party vector environments in every autoreset mode."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper
from hypothesis import given
from hypothesis import strategies as st

from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_random_policy
from rlsuite.envs.adapters.vector import VectorEnvAdapter
from rlsuite.evaluation.episodes import run_episodes


class RotatingMask(gymnasium.Env):
    """Observes the step count. Only action `(step_count + 1) % 3` is legal, and any other raises."""

    observation_space, action_space = spaces.Box(0, 1000, (1,)), spaces.Discrete(3)

    def __init__(self, length):
        self.length = length

    def observe(self):
        return np.float32([self.step_count]), {"action_mask": np.eye(3, dtype=np.int8)[(self.step_count + 1) % 3]}

    def reset(self, *, seed=None, options=None):
        self.step_count = 0
        return self.observe()

    def step(self, action):
        self.step_count += 1
        assert action == self.step_count % 3
        observation, info = self.observe()
        return observation, 1.0, False, self.step_count == self.length, info


class MaskByMethod(RotatingMask):
    def observe(self):
        return super().observe()[0], {}

    def action_masks(self):
        return super().observe()[1]["action_mask"]


def make_env_and_policy(mode, lengths, is_wrapped=False, env_class=RotatingMask):
    """Behind a wrapper, the adapter cannot assume that `reset_mask` is supported."""
    inner = SyncVectorEnv([partial(env_class, length) for length in lengths], autoreset_mode=mode)
    env = VectorEnvAdapter(len(lengths), lambda _: VectorWrapper(inner) if is_wrapped else inner)
    env.max_episode_steps = 5
    return env, make_random_policy(env.single_action_space, np.random.default_rng(0))


@pytest.mark.parametrize("mode", AutoresetMode)
@given(lengths=st.lists(st.integers(1, 8), min_size=1, max_size=4), is_wrapped=st.booleans())
def test_masks_and_episode_boundaries_survive_partial_resets(mode, lengths, is_wrapped):
    env, policy = make_env_and_policy(mode, lengths, is_wrapped)
    collector = RolloutCollector(env, 0)
    expected_counts = np.zeros(len(lengths))
    for step in collector.collect_steps(policy, 40):
        active_mask = step.active_mask
        assert (step.observations["state"][active_mask, 0] == expected_counts[active_mask]).all()
        expected_counts[active_mask] += 1
        assert (step.next_observations["state"][active_mask, 0] == expected_counts[active_mask]).all()
        assert (step.next_observations["action_mask"] == np.eye(3)[(expected_counts.astype(int) + 1) % 3])[
            active_mask
        ].all()
        expected_counts[step.done] = 0
    assert set(collector.pop_episode_stats()["length"]) == {min(length, 5) for length in lengths}


@pytest.mark.parametrize("env_class", [RotatingMask, MaskByMethod])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_evaluation_runs_one_legal_episode_per_environment(mode, env_class):
    env, policy = make_env_and_policy(mode, [1, 2, 4], env_class=env_class)
    assert run_episodes(env, policy, seed=0).returns.tolist() == [1, 2, 4]
