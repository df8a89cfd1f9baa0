"""Contracts of every registered multi-agent environment."""

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from rlsuite.envs import MULTI_AGENT, make_env, make_rllib_env


@pytest.mark.parametrize("is_continuous", [True, False])
@pytest.mark.parametrize("name", MULTI_AGENT)
def test_env_passes_pettingzoo_tests_and_renders(name, is_continuous):
    parallel_api_test(make_env(name, continuous_actions=is_continuous), num_cycles=120)
    parallel_seed_test(lambda: make_env(name, continuous_actions=is_continuous), num_cycles=30)
    env = make_env(name, render_mode="rgb_array")
    env.reset(seed=0)
    assert len(np.unique(env.render().reshape(-1, 3), axis=0)) > 3


def test_rllib_wrapper_preserves_agent_order():
    assert list(make_rllib_env("simple_spread", {"N": 12}).action_space) == [f"agent_{index}" for index in range(12)]


def test_continuous_actions_may_be_lists():
    env = make_env("pong")
    env.reset(seed=0)
    observations, *_ = env.step({"paddle_0": [1.0], "paddle_1": (-1.0,)})
    assert observations["paddle_0"][0] == -observations["paddle_1"][0] > 0
