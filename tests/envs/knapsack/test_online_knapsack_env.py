import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from or_gym.envs.classic_or import knapsack as or_gym

from rlsuite.core.spaces import get_observation_state
from rlsuite.envs import make_env, make_vector_env


@pytest.mark.parametrize("mask", [True, False])
@given(seed=st.integers(0, 2**32))
def test_steps_match_or_gym(mask, seed):
    rng = np.random.default_rng(seed)
    reference = or_gym.OnlineKnapsackEnv(env_config={"mask": mask})
    env = make_env("Knapsack-v3", mask=mask, item_weights=reference.item_weights, item_values=reference.item_values)
    observation, _ = env.reset(seed=seed)
    offers, update_state = iter(env.batch.offers[0]), reference._update_state

    def update_state_with_next_offer():
        reference.item_probs = np.eye(200)[next(offers)]
        update_state()

    reference._update_state = update_state_with_next_offer
    expected, terminated = reference.reset(), False
    while not terminated:
        np.testing.assert_equal(observation, expected)
        action = int(rng.random() < 0.1)
        observation, reward, terminated, _, _ = env.step(action)
        expected, expected_reward, expected_done, _ = reference.step(action)
        assert (reward, terminated) == (expected_reward, expected_done)
    np.testing.assert_equal(get_observation_state(observation), get_observation_state(expected))


def test_items_are_offered_in_proportion_to_their_limits():
    env = make_vector_env("Knapsack-v3", 200, {"item_limits": [0, 1, 3]})
    env.reset(seed=0)
    assert np.bincount(env.offers.ravel()) / env.offers.size == pytest.approx([0, 0.25, 0.75], abs=0.02)


def test_full_knapsack_can_continue_to_the_step_limit_with_the_remaining_steps_observed():
    items = {"item_weights": [5], "item_values": [7], "max_weight": 5, "step_limit": 3}
    env = make_env("Knapsack-v3", items, end_when_full=False, observe_remaining_steps=True)
    assert env.reset(seed=0)[0]["state"].tolist() == [0, 0, 5, 7, 3]
    steps = [env.step(action) for action in (1, 0, 0)]
    assert all(observation in env.observation_space for observation, *_ in steps)
    results = [(observation["state"][-1], reward, terminated) for observation, reward, terminated, *_ in steps]
    assert results == [(2, 7, False), (1, 0, False), (0, 0, True)]
