from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from or_gym.envs.classic_or import newsvendor as or_gym
from scipy import stats

from rlsuite.envs import make_env, make_vector_env


@given(seed=st.integers(0, 2**32), lead_time=st.integers(1, 6), max_order=st.sampled_from([150, 2000]))
def test_steps_match_or_gym(seed, lead_time, max_order):
    config = {"lead_time": lead_time, "gamma": 0.9, "step_limit": 15}
    env, reference, rng = make_env("Newsvendor-v0", config), or_gym.NewsvendorEnv(**config), np.random.default_rng(seed)
    env.reset(seed=seed)
    reference.state[:5] = parameters = env.batch.parameters[0]
    reference.price, reference.cost, reference.h, reference.k, reference.mu = parameters
    for demand in env.batch.demands[0].tolist():
        order = rng.uniform(-10, max_order)
        observation, reward, terminated, _, _ = env.step([order])
        with mock.patch.object(np.random, "poisson", return_value=demand):
            expected_observation, expected_reward, expected_done, _ = reference.step(order)
        np.testing.assert_allclose(observation[:-1], expected_observation, rtol=1e-6, atol=1e-9)
        assert reward == pytest.approx(expected_reward, abs=1e-5)
        assert terminated == expected_done


def test_parameter_distribution_matches_or_gym():
    np.random.seed(0)
    reference = or_gym.NewsvendorEnv()
    expected = np.array([reference.reset()[:5] for _ in range(2000)])
    observations, _ = make_vector_env("Newsvendor-v0", 2000).reset(seed=0)
    assert stats.ks_2samp(observations[:, :5], expected).pvalue.min() > 0.001


@pytest.mark.parametrize(("purchase_cost", "expected"), [("or_gym", 40 - 3 * 6 * 2 - 2), ("per_unit", 40 - 3 * 6 - 2)])
def test_order_without_lead_time_is_sold_at_once(purchase_cost, expected):
    env = make_env("Newsvendor-v0", lead_time=0, purchase_cost=purchase_cost)
    env.reset(seed=0)
    env.batch.parameters[0], env.batch.demands[0] = [10, 3, 1, 5, 4], 4
    assert env.step([6])[1] == expected
