"""Contracts of every registered environment."""

import copy
import json
import warnings
from dataclasses import astuple

import gymnasium
import numpy as np
import pytest
from fake_envs import MaskedBandit
from gymnasium.utils.env_checker import check_env, data_equivalence
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rlsuite.core.spaces import sample_random_actions
from rlsuite.core.tree import select_rows
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_random_policy, make_rule_policy
from rlsuite.envs import ENVIRONMENTS, SINGLE_AGENT, make_vector_env
from rlsuite.envs.adapters.gymnasium import SerialVectorEnv
from rlsuite.envs.snake import rules
from rlsuite.errors import InputError

# In integer units, these weights exceed int64.
HUGE_WEIGHTS = {
    "item_weights": ["1e25", "0.1000000000000000000001", "3e24"],
    "item_values": [1, 2, 3],
    "max_weight": "1.3e25",
}


def collect_random_steps(env, step_count, seed):
    """Return the results of `step_count` steps from the current state, and of the resets between them."""
    rng, observations, results = np.random.default_rng(seed), env.observe(), []
    for _ in range(step_count):
        result = env.step(sample_random_actions(env.single_action_space, observations, rng))
        observations, _ = env.reset(options={"reset_mask": result[2] | result[3]})
        results.append((*result, observations))
    return tuple(results)


def round_trip_state(state):
    """Return `state` as a checkpoint restores it, which supports only numeric arrays and JSON values."""
    if isinstance(state, dict):
        return {key: round_trip_state(value) for key, value in state.items()}
    if isinstance(state, np.ndarray):
        assert state.dtype.kind in "biuf"
        return state.copy()
    return json.loads(json.dumps(state, allow_nan=False))


@pytest.mark.parametrize("name", SINGLE_AGENT)
def test_gymnasium_env_checker_passes_without_warnings(name):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check_env(gymnasium.make(f"rlsuite/{name}").unwrapped)
    # Ids and order quantities are or-gym's, whatever Gymnasium recommends.
    messages = [str(warning.message) for warning in caught]
    assert [text for text in messages if "out of date" not in text and "symmetric and normalized" not in text] == []


@pytest.mark.parametrize("name", ENVIRONMENTS)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32))
def test_observations_are_in_their_space_and_never_mutated(name, seed):
    env = make_vector_env(name, 3)
    collector, policy = (
        RolloutCollector(env, seed),
        make_random_policy(env.single_action_space, np.random.default_rng(seed)),
    )
    snapshots = []
    for _ in range(40):
        (step,) = collector.collect_steps(policy, 1)
        snapshots.append((step, copy.deepcopy(step)))
        assert all(select_rows(step.next_observations, index) in env.single_observation_space for index in range(3))
    assert all(data_equivalence(astuple(step), astuple(snapshot), exact=True) for step, snapshot in snapshots)


@pytest.mark.parametrize("name", SINGLE_AGENT)
def test_make_vec_autoresets_and_reports_final_observation(name):
    env = gymnasium.make_vec(f"rlsuite/{name}", 4)
    observations, info = env.reset(seed=0)
    rng = np.random.default_rng(0)
    while "final_obs" not in info:
        actions = sample_random_actions(env.single_action_space, observations, rng)
        observations, _, terminated, truncated, info = env.step(actions)
    env_index = (terminated | truncated).argmax()
    assert not data_equivalence(info["final_obs"][env_index], select_rows(observations, env_index))


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_unknown_setting_is_rejected_by_name(name):
    with pytest.raises(InputError, match="'colour'"):
        make_vector_env(name, 1, {"colour": 1})


def test_empty_mask_in_mid_episode_names_the_environment():
    class EmptyMaskEnv(MaskedBandit):
        def step(self, action):
            return {**self.make_observation(0), "action_mask": np.zeros(4, np.int8)}, 0.0, False, False, {}

    collector = RolloutCollector(SerialVectorEnv(1, EmptyMaskEnv), 0)
    with pytest.raises(InputError, match="EmptyMaskEnv gave an empty action mask"):
        next(collector.collect_steps(make_rule_policy(lambda _: np.array([1])), 1))


@pytest.mark.parametrize(
    ("name", "env_config"),
    [
        *((name, {}) for name in ENVIRONMENTS),
        *((f"Knapsack-v{version}", HUGE_WEIGHTS) for version in (1, 2, 3)),
        ("Knapsack-v0", {"max_weight": "200.0000000000000000000001", "randomize_params_on_reset": True}),
        ("Knapsack-v2", {"randomize_params_on_reset": True}),
        ("simple_speaker_listener", {"continuous_actions": False}),
        ("pong", {"continuous_actions": False}),
    ],
)
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32), step_count=st.integers(0, 40))
@example(seed=0, step_count=3)
def test_restored_env_continues_like_the_original(name, env_config, seed, step_count):
    original, restored = make_vector_env(name, 3, env_config), make_vector_env(name, 3, env_config)
    original.reset(seed=seed)
    collect_random_steps(original, step_count, seed)
    state = original.get_state()
    # The original continues first, so that a state which shares its memory would fail.
    expected = original.observe(), collect_random_steps(original, 30, seed)
    restored.reset(seed=seed + 1)
    assert restored.set_state(round_trip_state(state))
    np.testing.assert_equal((restored.observe(), collect_random_steps(restored, 30, seed)), expected)


def test_restored_snake_keeps_its_curriculum_stage():
    original, restored = (make_vector_env("Snake-v0", 2, {"curriculum": True, "rehearsal": 0.5}) for _ in range(2))
    original.reset(seed=0)
    original.games[1, rules.LENGTH] = rules.START_LENGTH + 10 + 8
    original.step([1, 1])
    original.reset()
    restored.reset(seed=1)
    assert restored.set_state(round_trip_state(original.get_state()))
    np.testing.assert_equal(collect_random_steps(restored, 200, 0), collect_random_steps(original, 200, 0))
    restored.reset()
    assert restored.games[:, [rules.WIDTH, rules.HEIGHT]].tolist() == [[10, 8], [16, 12]]


def test_state_of_another_batch_size_is_rejected_without_changes():
    source, target = make_vector_env("Knapsack-v1", 2), make_vector_env("Knapsack-v1", 3)
    source.reset(seed=0)
    target.reset(seed=1)
    expected = target.get_state()
    assert not target.set_state(source.get_state())
    np.testing.assert_equal(target.get_state(), expected)
