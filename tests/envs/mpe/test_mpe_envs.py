import importlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlsuite.envs import make_env, make_vector_env
from rlsuite.envs.mpe import give_way
from rlsuite.errors import InputError

MPE2_MODULES = {
    "simple_spread": "mpe2.simple_spread_v4",
    "simple_speaker_listener": "mpe2.simple_speaker_listener_v4",
    "simple_adversary": "mpe2.simple_adversary_v3",
    "simple_tag": "mpe2.simple_tag_v4",
}


@pytest.mark.parametrize("is_continuous", [True, False])
@pytest.mark.parametrize(
    ("name", "config"),
    [
        *((name, {}) for name in MPE2_MODULES),
        ("simple_spread", {"N": 5, "local_ratio": 0.2, "max_cycles": 40}),
        ("simple_adversary", {"N": 3}),
        ("simple_tag", {"num_good": 2, "num_adversaries": 4, "num_obstacles": 3}),
    ],
)
@settings(max_examples=4)
@given(seed=st.integers(0, 2**31))
def test_steps_match_mpe2(name, config, is_continuous, seed):
    config = {**config, "continuous_actions": is_continuous}
    env, reference = make_env(name, config), importlib.import_module(MPE2_MODULES[name]).parallel_env(**config)
    result_pairs = [(env.reset(seed=seed)[0], reference.reset(seed=seed)[0])]
    assert env.possible_agents == reference.possible_agents
    for index, agent in enumerate(reference.agents):
        assert env.action_space(agent) == reference.action_space(agent)
        reference.action_space(agent).seed(seed + index)
    while reference.agents:
        actions = {agent: reference.action_space(agent).sample() for agent in reference.agents}
        result_pairs += zip(env.step(actions)[:4], reference.step(actions)[:4], strict=True)
    assert not env.agents
    for actual, expected in result_pairs:
        for agent in env.possible_agents:
            np.testing.assert_allclose(actual[agent], expected[agent], atol=1e-4)


@pytest.mark.parametrize("module_name", ["pettingzoo.mpe.simple_spread_v3", "mpe2.simple_spread_v3"])
def test_outdated_module_name_error_names_the_current_module(module_name):
    with pytest.raises(InputError, match=r"now called mpe2\.simple_spread_v4"):
        make_vector_env(module_name, 1)


@settings(max_examples=5)
@given(seed=st.integers(0, 2**31))
def test_give_way_agents_cannot_pass_each_other_in_an_arm(seed):
    env, rng = make_vector_env("give_way", 200), np.random.default_rng(seed)
    env.reset(seed=seed)
    env.positions[:, 0], env.positions[:, 2] = [-0.85, 0.07], [-0.55, -0.07]
    for _ in range(60):
        actions = {agent: np.zeros((200, 5)) for agent in env.agents}
        for agent, direction in (("agent_0", 2), ("agent_2", 1)):
            actions[agent][:, direction], actions[agent][:, 3:] = 1, rng.integers(2, size=(200, 2))
        env.step(actions)
        in_arm = env.positions[:, [0, 2], 0].max(1) < -give_way.ARM_HALF_WIDTH
        assert in_arm.any()
        assert (env.positions[in_arm, 0, 0] < env.positions[in_arm, 2, 0]).all()
