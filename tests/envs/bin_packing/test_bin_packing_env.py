import gym
import numpy as np
import or_gym  # noqa: F401 (it registers its ids)
import pytest
from bin_packing_strategies import env_configs
from hypothesis import given, settings
from hypothesis import strategies as st

from rlsuite.core.registry import load_object
from rlsuite.core.spaces import get_observation_state, sample_random_actions
from rlsuite.envs import make_env, make_vector_env
from rlsuite.errors import InputError

ENV_IDS = [f"BinPacking-v{version}" for version in range(6)]


def make_reference(env_id, env_config):
    """or-gym's constructor calls `seed`, which gym 0.26 has removed."""
    env_class = load_object(gym.spec(env_id).entry_point)
    return type("Reference", (env_class,), {"seed": lambda _: None})(env_config=env_config)


def assert_episode_matches(env_id, env_config, seed, illegal_probability):
    env, reference = make_env(env_id, env_config), make_reference(env_id, env_config)
    observation, _ = env.reset(seed=seed)
    # or-gym's reset discards one item.
    sizes = iter([0, *env.batch.items[0].tolist()])
    reference.get_item = lambda: next(sizes)
    rng, expected, terminated = np.random.default_rng(seed), reference.reset(), False
    while True:
        state = get_observation_state(observation).tolist()
        assert state == [*get_observation_state(expected), reference.step_limit - reference.step_count]
        legal_actions = [0, *(level for level in range(len(state) - 1 - int(state[-2])) if state[level])]
        if env_config["mask"]:
            assert np.flatnonzero(expected["action_mask"]).tolist() == legal_actions
            assert observation["action_mask"].tolist() == (expected["action_mask"] > 0).tolist()
        if terminated:
            return
        action = int(rng.choice(env.action_space.n if rng.random() < illegal_probability else legal_actions))
        observation, reward, terminated, truncated, info = env.step(action)
        expected, expected_reward, expected_done, _ = reference.step(action)
        assert (reward, terminated, truncated) == (expected_reward, expected_done, False)
        assert info["illegal_action"] == (action not in legal_actions)


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_defaults_and_whole_episode_match_or_gym(env_id):
    env_settings, reference = make_vector_env(env_id, 1).settings, make_reference(env_id, {})
    for name in ("bin_capacity", "item_sizes", "item_probs", "step_limit"):
        np.testing.assert_equal(getattr(env_settings, name), getattr(reference, name))
    assert_episode_matches(env_id, {"mask": True}, seed=0, illegal_probability=0)


@given(env_config=env_configs(max_size_margin=1), mask=st.booleans(), seed=st.integers(0, 2**32))
def test_any_settings_and_illegal_actions_match_or_gym(env_config, mask, seed):
    assert_episode_matches("BinPacking-v0", env_config | {"mask": mask}, seed, illegal_probability=0.15)


@settings(max_examples=20)
@given(env_config=env_configs(), seed=st.integers(0, 2**32))
def test_return_is_minus_the_free_space_of_all_bins(env_config, seed):
    env, rng, returns = make_vector_env("BinPacking-v1", 4, env_config), np.random.default_rng(seed), 0
    observations, _ = env.reset(seed=seed)
    for _ in range(env_config["step_limit"]):
        observations, rewards, _, _, info = env.step(sample_random_actions(env.single_action_space, observations, rng))
        returns += rewards
    capacity = env_config["bin_capacity"]
    assert info["completed"].all()
    np.testing.assert_equal(-returns, observations["state"][:, :capacity] @ np.arange(capacity, 0, -1))
    np.testing.assert_equal(-returns, capacity * info["bins"] - env.items[:, :-1].sum(1))


def test_item_as_large_as_a_bin_fills_a_new_one():
    env = make_env("BinPacking-v0", item_sizes=[9], item_probs=[1], mask=False)
    env.reset(seed=0)
    state, reward, terminated, _, info = env.step(0)
    assert (state.tolist(), reward, terminated, info["bins"]) == ([0] * 9 + [9, 99], 0, False, 1)


def test_items_follow_item_probs():
    env = make_vector_env("BinPacking-v0", 100, {"item_sizes": "1,2,4", "item_probs": "0.7,0,0.3"})
    env.reset(seed=0)
    assert np.bincount(env.items.ravel()) / env.items.size == pytest.approx([0, 0.7, 0, 0, 0.3], abs=0.02)


@pytest.mark.parametrize(
    ("env_config", "message"),
    [
        ({"item_sizes": [2, 3, 4]}, "item_sizes has 3 entries and item_probs has 2"),
        ({"item_probs": [0.5, 0.4]}, "must sum to 1, not 0.9"),
        ({"item_probs": [1.5, -0.5]}, r"item_probs\[0\]"),
        ({"item_sizes": [2, 10]}, "10, which exceeds bin_capacity=9"),
        ({"item_sizes": [0, 2]}, r"item_sizes\[0\]"),
        ({"bin_capacity": 9.5}, "bin_capacity"),
        ({"bin_capacity": 10**9}, "1000"),
    ],
)
def test_invalid_settings_are_refused_by_name(env_config, message):
    with pytest.raises(InputError, match=message):
        make_vector_env("BinPacking-v0", 1, env_config)
