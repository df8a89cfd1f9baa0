import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from or_gym.envs.classic_or import knapsack as or_gym

from rlsuite.core.spaces import get_action_mask, get_observation_state
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_random_policy
from rlsuite.envs import make_env, make_vector_env
from rlsuite.envs.knapsack.instance import Instance
from rlsuite.envs.knapsack.settings import ENV_IDS, make_env_config
from rlsuite.errors import InputError
from rlsuite.problems.knapsack.options import WORKED_EXAMPLE
from rlsuite.problems.knapsack.solver import find_optimum

OR_GYM_CLASSES = {
    "Knapsack-v0": or_gym.KnapsackEnv,
    "Knapsack-v1": or_gym.BinaryKnapsackEnv,
    "Knapsack-v2": or_gym.BoundedKnapsackEnv,
}


def make_reset_env(name="Knapsack-v0", **settings):
    env = make_env(name, settings)
    return env, env.reset(seed=0)[0]


def test_worked_example_observations_and_optimum():
    env, first_observation = make_reset_env(**WORKED_EXAMPLE)
    assert first_observation["state"].tolist() == [1, 12, 2, 1, 4, 2, 4, 2, 1, 10, 0]
    observation, reward, terminated, _, _ = env.step(1)
    assert observation["action_mask"].tolist() == [1, 0, 1, 1, 0]
    assert (observation["state"][-1], reward, terminated) == (12, 4, False)
    assert find_optimum(env.batch.instance, 5).value == 36


@pytest.mark.parametrize("mask", [True, False])
@pytest.mark.parametrize("name", OR_GYM_CLASSES)
@given(seed=st.integers(0, 2**32), ignores_mask=st.booleans())
def test_steps_match_or_gym(name, mask, seed, ignores_mask):
    rng = np.random.default_rng(seed)
    reference = OR_GYM_CLASSES[name](env_config={"mask": mask, "max_weight": 300})
    reference.mask, reference.max_weight = mask, 300
    reference.item_weights, reference.item_values = rng.integers(1, 100, (2, 200))
    config = {"item_weights": reference.item_weights, "item_values": reference.item_values, "max_weight": 300}
    if name == "Knapsack-v2":
        config["item_limits"] = reference.item_limits_init = rng.integers(1, 3, 200)
    (env, observation), (masked_env, masked_observation) = (
        make_reset_env(name, mask=mask, **config),
        make_reset_env(name, **config),
    )
    expected, terminated = reference.reset(), False
    while True:
        assert np.array_equal(get_observation_state(observation), get_observation_state(expected))
        assert np.array_equal(get_action_mask(observation), get_action_mask(expected))
        assert not mask or np.array_equal(observation["avail_actions"], expected["avail_actions"])
        if terminated:
            break
        action = rng.integers(200) if ignores_mask else rng.choice(np.flatnonzero(masked_observation["action_mask"]))
        masked_observation = masked_env.step(action)[0]
        observation, reward, terminated, _, _ = env.step(action)
        expected, expected_reward, expected_done, _ = reference.step(action)
        assert reward == expected_reward
        assert terminated == (expected_done or not masked_observation["action_mask"].any())


def test_episode_terminates_when_no_item_fits():
    env, _ = make_reset_env(item_weights=[4, 7], item_values=[1, 1], max_weight=10)
    assert env.step(1)[2]


def test_value_above_capacity_is_in_observation_space():
    env, observation = make_reset_env(item_weights=[15, 40], item_values=[99, 0], max_weight=15)
    assert observation in env.observation_space
    assert env.step(0)[0] in env.observation_space


def test_instance_depends_on_seed_setting_and_not_on_reset_seed():
    states = [
        make_env("Knapsack-v1", seed=seed).reset(seed=reset_seed)[0]["state"]
        for seed, reset_seed in [(1, 1), (1, 2), (2, 1)]
    ]
    assert np.array_equal(states[0], states[1])
    assert not np.array_equal(states[0], states[2])


def test_randomize_on_reset_resamples_only_unspecified_lists():
    env, first_observation = make_reset_env("Knapsack-v2", item_values=[5] * 9, randomize_params_on_reset=True)
    second_observation = env.reset()[0]
    assert (first_observation["state"] != second_observation["state"]).any(axis=1).tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"N": 5, "item_weights": [1, 2]}, "N has 5, item_weights has 2"),
        ({"max_wieght": 3}, "did you mean 'max_weight'"),
        ({"item_weights": [1, -2]}, r"item_weights\[1\].*negative"),
        ({"item_weights": [1, 0]}, "would never end"),
        ({"item_limits": [2]}, "needs the bounded"),
    ],
)
def test_invalid_settings_are_rejected_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        make_env("Knapsack-v0", settings)


@pytest.mark.parametrize(("capacity", "both_fit"), [(0.3, 1), ("0.29999999999999999999999", 0)])
def test_decimal_weights_fit_exactly(capacity, both_fit):
    env, _ = make_reset_env("Knapsack-v1", item_weights=[0.1, 0.2], item_values=[1, 1], max_weight=capacity)
    assert env.step(0)[0]["action_mask"].tolist() == [0, both_fit]


@st.composite
def draw_instance(draw):
    size, decimal_count = draw(st.integers(1, 4)), draw(st.sampled_from([0, 2, 20]))
    amounts = st.lists(st.decimals(1, 5, places=decimal_count), min_size=size, max_size=size)
    variant = draw(st.sampled_from(list(ENV_IDS)))
    limits = draw(st.lists(st.integers(0, 3), min_size=size, max_size=size)) if variant == "bounded" else None
    values = draw(st.lists(st.decimals(0, 9, places=2), min_size=size, max_size=size))
    return Instance(draw(amounts), values, draw(st.decimals(0, 6, places=decimal_count)), variant, limits)


@given(draw_instance(), st.integers(0, 100))
def test_legal_actions_give_a_feasible_and_maximal_packing(instance, seed):
    env = make_vector_env(ENV_IDS[instance.variant], 1, make_env_config(instance))
    collector, counts = RolloutCollector(env, 0), [0] * len(instance.weights)
    for step in collector.finish_episodes(make_random_policy(env.single_action_space, np.random.default_rng(seed))):
        counts[step.actions[0]] += int(step.info["packed"][0])
    remaining_capacity = instance.capacity - instance.compute_weight(counts)
    assert remaining_capacity >= 0
    assert collector.counts["illegal_actions"] == 0
    for count, max_copies, weight in zip(counts, instance.compute_max_copies(), instance.weights, strict=True):
        assert count == max_copies or (count < max_copies and weight > remaining_capacity)
